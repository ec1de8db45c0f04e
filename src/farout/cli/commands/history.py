"""`farout runs`, `show`, `explain`, `diff` and `index`: read the record."""

from __future__ import annotations

import argparse
from pathlib import Path

from farout.cli import Commands
from farout.cli.arguments import add_record_command, add_row_choice, positive
from farout.cli.records import locate, open_row, open_run, record_of
from farout.cli.terminal import emit

ORDER = 40


def add(commands: Commands) -> None:
    runs = add_record_command(commands, "runs", "list the runs, newest first", _runs)
    runs.add_argument("folder", nargs="?", type=Path, metavar="OUTPUT", help="the same as --output")
    runs.add_argument("--table", metavar="NAME", help="only this table's")
    runs.add_argument("--all", action="store_true", help="with those that found nothing changed")
    runs.add_argument("--limit", type=positive, metavar="N", help="default: 20, or all with --json")
    add_record_command(commands, "show", "show a run's status, counts and findings", _show, "run")
    explain = add_record_command(
        commands, "explain", "explain a row's flags, fences and changes", _explain, "run"
    )
    add_row_choice(explain, required=True)
    diff = add_record_command(
        commands, "diff", "compare two runs' config, counts, fences and flags", _diff, "old", "new"
    )
    diff.add_argument("--limit", type=positive, default=10, metavar="N", help="of each list; default: 10")
    add_record_command(commands, "index", "rebuild the page of each table's history", _index)


def _runs(arguments: argparse.Namespace) -> int:
    from farout.reports.text import history
    from farout.store.history import check_table, runs

    arguments.output = arguments.folder or arguments.output
    record = record_of(arguments)
    if arguments.table:
        check_table(record, arguments.table)
    found = runs(record, arguments.table, skipped=arguments.all)
    shown = found[: arguments.limit or (None if arguments.json else 20)]
    emit(arguments, {"runs": shown, "total": len(found), "head": record.head()}, history.runs)
    return 0


def _show(arguments: argparse.Namespace) -> int:
    from farout.reports.text import history
    from farout.store.history import describe

    emit(arguments, describe(*locate(arguments, arguments.run), arguments.run), history.show)
    return 0


def _explain(arguments: argparse.Namespace) -> int:
    from farout.audit.explain import explain
    from farout.reports.text import rows

    record, folder, row = open_row(arguments)
    emit(arguments, explain(folder, row, record), rows.explanation)
    return 0


def _diff(arguments: argparse.Namespace) -> int:
    from farout.audit.diff import diff
    from farout.reports.text import rows

    (_, old), (_, new) = open_run(arguments, arguments.old), open_run(arguments, arguments.new)
    emit(arguments, diff(old, new, arguments.limit), rows.difference)
    return 0


def _index(arguments: argparse.Namespace) -> int:
    from farout.pipeline.index import write_index

    record = record_of(arguments)
    path = write_index(record)
    url = {"url": f"{record.location}/{path.name}"} if record.mirror else {}
    emit(arguments, {"path": path} | url, lambda data: [data.get("url", data["path"])])
    return 0
