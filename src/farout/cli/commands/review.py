"""`farout review`: record people's decisions on cells."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from farout.cli import Commands
from farout.cli.arguments import add_record_command, add_row_choice, positive
from farout.cli.records import open_row, open_run, required_record
from farout.cli.terminal import emit
from farout.errors import InputError

if TYPE_CHECKING:
    from farout.audit.sheet import RunPart
    from farout.store.folder import RunFolder
    from farout.store.record import Record
    from farout.store.reviews import Review

ORDER = 50


def add(commands: Commands) -> None:
    parser = add_record_command(
        commands, "review", "record a decision on a cell, or list the decisions", _handle, "run"
    )
    add_row_choice(parser, required=False)
    parser.add_argument("--column", metavar="COL", help="default: the row's one flagged column")
    parser.add_argument("--finding", action="store_true", help="with the other cells that share its fault")
    action = parser.add_mutually_exclusive_group()
    for name, meaning in (
        ("accept", "the value is real"),
        ("wrong", "the value is wrong: treat it as extreme"),
        ("withdraw", "take back the cell's review"),
    ):
        action.add_argument(f"--{name}", dest="decision", action="store_const", const=name, help=meaning)
    action.add_argument(
        "--correct", type=float, metavar="VALUE", help="the value is wrong, and this is right"
    )
    action.add_argument(
        "--export", type=Path, metavar="CSV", help="write the undecided flags for a spreadsheet"
    )
    action.add_argument("--import", type=Path, dest="sheet", metavar="CSV", help="record its decisions")
    parser.add_argument("--reviewer", default="", metavar="NAME", help="who decided")
    parser.add_argument("--reason", default="", metavar="TEXT", help="why")
    parser.add_argument("--limit", type=positive, metavar="N", help="export only the worst N")


def _handle(arguments: argparse.Namespace) -> int:
    from farout.audit.sheet import export_sheet, read_sheet
    from farout.reports.text import rows
    from farout.reports.words import count
    from farout.store.reviewed_cells import on_whole_finding
    from farout.store.reviews import CellDecision, check_row_number, record_reviews, standing

    decision = arguments.decision or ("" if arguments.correct is None else "correct")
    if bool(decision) != (arguments.row is not None or bool(arguments.key)):
        raise InputError("To review a cell, give --row or --key, and --accept, --wrong or --correct VALUE.")
    found, folder, row = open_row(arguments) if decision else (*open_run(arguments, arguments.run), 0)
    in_force = standing(found, folder.manifest["table"]) if found else []
    if arguments.export:
        flags = export_sheet(_exported(arguments, found, folder), in_force, arguments.export, arguments.limit)
        message = f"Wrote {count(flags, 'flag')} to {arguments.export}. "
        message += "Fill in `decision`, then --import it." if flags else "None awaits a decision."
        emit(arguments, {"path": arguments.export.resolve(), "flags": flags}, lambda _: [message])
        return 0
    record = required_record(found, folder)
    if arguments.sheet:
        opener = _run_opener(record, folder, by_table=arguments.run == folder.manifest["table"])
        by_run = read_sheet(opener, in_force, arguments.sheet, arguments.reviewer, arguments.reason)
    elif decision:
        if arguments.row is not None and arguments.run == folder.manifest["table"]:
            check_row_number(record, folder, row)
        column = arguments.column or _only_column(folder, row)
        decided = CellDecision(row, column, decision, arguments.correct, arguments.reviewer, arguments.reason)
        by_run = {folder: on_whole_finding(folder, decided, in_force) if arguments.finding else [decided]}
    else:
        emit(arguments, {"reviews": in_force}, rows.reviews)
        return 0
    reviews, head = record_reviews(record, by_run), record.head()
    message = f"Recorded {count(len(reviews), 'review')}, for the table's next run to apply."
    cell = [_describe(reviews[0], folder.manifest["run_id"])] if decision else []
    emit(arguments, {"reviews": reviews, "head": head}, lambda _: [message, *cell, f"Record head: {head}"])
    return 0


def _exported(arguments: argparse.Namespace, record: Record | None, folder: RunFolder) -> list[RunPart]:
    """Return the run that was named or, for a partitioned table's name, each partition's newest run."""
    from farout.audit.sheet import RunPart
    from farout.store.ledger import read_ledger

    table = folder.manifest["table"]
    if not (record and arguments.run == table and folder.manifest["scope"]["partitions"]):
        return [RunPart(folder)]
    latest, opener = read_ledger(record, table).latest_runs, _run_opener(record, folder, by_table=True)
    return [RunPart(opener(run), latest.get(run, ())) for run in dict.fromkeys([folder.path.name, *latest])]


def _run_opener(record: Record, named: RunFolder, *, by_table: bool) -> Callable[[str], RunFolder]:
    """Return a function that opens a run by its id. Under a table's name, that may be any of its runs."""
    from farout.audit.verify import check_for_review
    from farout.store.folder import RunFolder
    from farout.store.ledger import read_ledger

    ledger = read_ledger(record, table := named.manifest["table"])

    @cache
    def opener(run_id: str) -> RunFolder:
        if run_id in ("", named.manifest["run_id"]):
            return named
        if not by_table:
            raise InputError(f"its row is one of run {run_id}. Import it into that run, or into {table!r}.")
        return RunFolder(check_for_review(record, ledger, table, run_id))

    return opener


def _describe(review: Review, run_id: str) -> str:
    key = "".join(f"{column} = {value}, " for column, value in review.get("key", {}).items())
    return (
        f"The cell: {key}{review['column']} = {review['value']} (row {review['reviewed_row']} of {run_id})."
    )


def _only_column(folder: RunFolder, row: int) -> str:
    import numpy as np

    flagged = folder["flagged"].about(np.array([row]), ["column"])[0].to_pylist()
    columns = flagged or list(folder.manifest["columns"])
    if len(columns) != 1:
        raise InputError(f"Say which cell of row {row}: give --column, one of {', '.join(columns)}.")
    return str(columns[0])
