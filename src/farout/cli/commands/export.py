"""`farout export`: write a run's cleaned table as a workbook."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from farout.cli import Commands
from farout.cli.arguments import add_record_command
from farout.cli.records import open_run
from farout.cli.terminal import emit
from farout.reports.words import count, listing

ORDER = 44


def add(commands: Commands) -> None:
    parser = add_record_command(commands, "export", "write a run's cleaned table for Excel", _handle, "run")
    parser.add_argument("file", type=Path, metavar="FILE", help="a new .xlsx file")


def _handle(arguments: argparse.Namespace) -> int:
    from farout.audit.workbook import export_workbook

    _, folder = open_run(arguments, arguments.run)
    export_workbook(folder, arguments.file)
    manifest = folder.manifest
    done = {
        "path": arguments.file.resolve(),
        "status": manifest["status"],
        "rows": len(folder["treated"]),
        "changes": len(folder["changes"]),
        "quarantined": len(folder["quarantine"]),
        "hidden_columns": manifest.get("hidden_columns", []),
        "partitions": manifest["scope"]["partitions"],
    }
    emit(arguments, done, _lines)
    return 0


def _lines(done: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Wrote {count(done['rows'], 'row')}, {count(done['changes'], 'change')} and "
        f"{count(done['quarantined'], 'quarantined row')} to {done['path']}."
    )
    if done["status"] != "passed":
        yield f"This run was {done['status']}. `farout show` says why."
    if done["partitions"] is not None:
        yield "They are the run's partitions, not the whole table."
    if done["hidden_columns"]:
        yield f"Left out, as `hidden_columns`: {listing(done['hidden_columns'])}."
