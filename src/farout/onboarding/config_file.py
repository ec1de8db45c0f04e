"""Start a config file, or add tables to one while keeping its comments and layout."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from farout.errors import InputError
from farout.onboarding.text import inline
from farout.schemas.documents import DEFAULT_OUTPUT

Tables = Mapping[str, Sequence[str]]
"""The lines of each table, by its name."""


def new_text(defaults: Sequence[str], tables: Tables) -> str:
    shared = _block({"defaults": defaults}, 0) if defaults else ""
    return f"output: {DEFAULT_OUTPUT}\n{shared}tables:\n{_block(tables, 2)}"


def extended_text(path: Path, tables: Tables) -> str:
    """Return the text of a valid config, with more tables after its last."""
    try:
        text = path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError(f"Cannot add to {path}, which is not UTF-8. Save it as UTF-8.") from None
    root: Any = yaml.compose(text)
    node = next((value for key, value in root.value if key.value == "tables"), None)
    added = yaml.safe_load(_block(tables, 0))
    extended = text if node is None else _inserted(text, node, tables, added)
    before = yaml.safe_load(text)
    if yaml.safe_load(extended) != before | {"tables": before["tables"] | added}:
        raise InputError(
            f"Cannot add to `tables` as {path} writes it. Give --config another file to copy from."
        )
    return extended


def _inserted(text: str, node: yaml.MappingNode, tables: Tables, added: dict[str, Any]) -> str:
    end = node.end_mark.index
    if node.flow_style:
        before = text[: node.value[-1][1].end_mark.index]
        return f"{before}, {inline(added)[1:-1]}{text[len(before) :]}"
    # A block ends where the next key begins. The unindented comments above that key belong to it.
    before = re.sub(r"(?m)(^(#.*|[ \r]*)(\n|\Z))+\Z", "", text[:end])
    newline = "\r\n" if "\r\n" in text else "\n"
    block = _block(tables, node.value[0][0].start_mark.column).replace("\n", newline)
    return before + ("" if before.endswith("\n") else newline) + block + text[len(before) :]


def _block(entries: Tables, indent: int) -> str:
    outer, inner = " " * indent, " " * (indent + max(indent, 2))
    return "".join(
        f"{outer}{inline(name)}:\n" + "".join(f"{inner}{line}\n" for line in lines)
        for name, lines in entries.items()
    )
