"""Write the config reference, the command reference and the JSON Schema from the code.

python docs/generate.py
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from farout.cli.main import parser
from farout.methods.registry import METHODS, MULTIVARIATE
from farout.schemas.config import Config
from farout.schemas.sections.column import Column, Exemption, Treat
from farout.schemas.sections.delivery import Publish
from farout.schemas.sections.gates import Gates
from farout.schemas.sections.model import Model
from farout.schemas.sections.monitor import Monitor, SchemaChanges
from farout.schemas.sections.reprocessing import Baseline, Incremental, PartitionBy
from farout.schemas.sections.scheduling import Schedule, Watch
from farout.schemas.sections.source import Source
from farout.schemas.table import Table
from farout.treatments.registry import TREATMENTS

DOCS = Path(__file__).parent
MARK = "<!-- docs/generate.py writes what follows. -->\n"
SHARED_BY = 5
BLOCKS: dict[str, type[BaseModel]] = {
    "The top level": Config,
    "A table": Table,
    "`source`": Source,
    "A column under `columns`": Column,
    "`treat`": Treat,
    "An entry of `exempt`": Exemption,
    "An entry of `models`": Model,
    "`baseline`": Baseline,
    "`partition_by`": PartitionBy,
    "`incremental`": Incremental,
    "`gates`": Gates,
    "`monitor`": Monitor,
    "`schema_changes` under `monitor`": SchemaChanges,
    "`publish`": Publish,
    "An entry of `schedule`": Schedule,
    "`watch`": Watch,
}


class WithShorthands(GenerateJsonSchema):
    """Pydantic describes settings once validators have spelt them out; an editor sees them before."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        full = super().function_before_schema(schema)
        name = schema["function"]["function"].__name__
        if name in ("_refuse_unknown_keys", "_unwrapped", "_apply_defaults"):
            return full
        if name == "listed":
            return {"anyOf": [full, full["items"]]}
        if name == "named":
            return {"anyOf": [{"enum": list(schema["schema"]["choices"])}, *full["oneOf"]]}
        short = {"_column_map": ["array"], "both_levels": ["object", "array"]}.get(name, [])
        return {"anyOf": [full, {"type": ["string", "number", "boolean", *short]}]}


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def settings(model: type[BaseModel]) -> Iterator[tuple[str, str, str]]:
    names = sorted(model.model_fields, key=lambda name: name not in model.__annotations__)
    for name in (name for name in names if name != "name"):
        field = model.model_fields[name]
        default = field.default
        if isinstance(default, list) and default:
            default = [getattr(item, "name", item) for item in default]
        shown = default not in (None, [], {}) and isinstance(default, str | int | float | list)
        text = f"`{default if isinstance(default, str) else json.dumps(default)}`" if shown else ""
        yield f"`{field.alias or name}`", "required" if field.is_required() else text, field.description or ""


def config_reference() -> str:
    header = ("Key", "Default", "Meaning")
    parts = [f"\n## {title}\n\n{table(header, settings(model))}" for title, model in BLOCKS.items()]
    for title, registry in (("methods", METHODS | MULTIVARIATE), ("treatments", TREATMENTS)):
        users: dict[tuple[str, str, str], list[str]] = {}
        for name, model in registry.items():
            for row in settings(model):
                users.setdefault(row, []).append(f"`{name}`")
        rows = ((", ".join(names), *row) for row, names in users.items())
        parts.append(f"\n## Settings of {title}\n\n{table(('Of', *header), rows)}")
    return "".join(parts)


def command_reference() -> str:
    """A section for each command. Arguments that more than `SHARED_BY` commands take are listed once."""
    (group,) = (action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    rows = {command: list(map(argument, command._actions[1:])) for command in group.choices.values()}
    counts = Counter(row for own in rows.values() for row in own)
    shared = [row for row, count in counts.items() if count > SHARED_BY]
    header = ("Argument", "Meaning")
    parts = [f"\n## Shared arguments\n\n{table(header, shared)}"]
    for command, own in rows.items():
        names = ", ".join(row[0].split()[0].rstrip("`") + "`" for row in own if row in shared)
        parts.append(f"\n## `{command.prog}`\n\n{command.description}{names and f' It takes {names}.'}\n")
        if rest := [row for row in own if row not in shared]:
            parts.append(f"\n{table(header, rest)}")
    return "".join(parts)


def argument(action: argparse.Action) -> tuple[str, str]:
    value = "" if action.nargs == 0 else action.metavar or "|".join(action.choices or [action.dest.upper()])
    return f"`{' '.join(filter(None, [*action.option_strings[-1:], str(value)]))}`", action.help or ""


def pages() -> dict[Path, str]:
    """Each generated file, as it should be. A page keeps what stands above its mark."""
    generated = {"config.md": config_reference(), "commands.md": command_reference()}
    found = {
        DOCS / n: (DOCS / n).read_text().partition(MARK)[0] + MARK + text for n, text in generated.items()
    }
    schema = Config.model_json_schema(schema_generator=WithShorthands)
    return found | {DOCS / "farout.schema.json": json.dumps(schema, indent=1) + "\n"}


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content)
