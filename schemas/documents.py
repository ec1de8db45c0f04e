"""Read YAML files, remembering the line of each key for error messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from farout.errors import InputError

DEFAULT_OUTPUT = "farout-runs"
MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 500_000


@dataclass(frozen=True)
class Document:
    data: Any
    name: str
    node: yaml.Node | None = None

    def found(self, keys: Sequence[Any]) -> list[Any]:
        """Return those keys of a path that the document has. A validation error's path holds others too."""
        data, path = self.data, []
        for key in keys:
            if key in (data if isinstance(data, dict) else range(len(data)) if type(data) is list else ()):
                data = data[key]
                path.append(key)
        return path

    def where(self, keys: Sequence[Any]) -> str:
        """Return the file, line and dotted path of a value, as far as the document has those keys."""
        node, line, path = self.node, 1, self.found(keys)
        for key in path:
            if isinstance(node, yaml.MappingNode):
                for name, value in node.value:
                    if name.value == str(key):
                        line, node = name.start_mark.line + 1, value
            elif isinstance(node, yaml.SequenceNode):
                line, node = node.value[key].start_mark.line + 1, node.value[key]
        place = f"{self.name}, line {line}" if self.node else self.name
        return f"{place} ({'.'.join(map(str, path))})" if path else place


def read_document(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, too large for a config. Is it data?")
        loader = _Loader(path.read_bytes())
        node = loader.get_single_node()
        if node is None:
            raise InputError(f"{path} is empty. `farout init SOURCE` writes a starter config.")
        _check_nodes(node, path)
        return Document(loader.construct_document(node), str(path), node)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        # The parser's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}. Fix that line.") from None
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).split("\n")[0]
        raise InputError(f"{path} is not valid YAML: {cause}. Save it as plain text in UTF-8.") from None


class _Loader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            mark = self.get_mark()
            raise yaml.MarkedYAMLError(problem=f"nested more than {MAX_DEPTH} deep", problem_mark=mark)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _check_nodes(root: yaml.Node, path: Path) -> None:
    """Refuse a repeated key, which YAML would silently overwrite, and aliases that expand without end."""
    pending = [root]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if (name := str(key.value)) in seen:
                    line = key.start_mark.line + 1
                    raise InputError(f"{path}, line {line}: the key {name!r} appears twice. Remove one.")
                seen.add(name)
                pending.append(value)
    raise InputError(f"{path} expands to over {MAX_VALUES:,} values. Use fewer aliases, or split it.")
