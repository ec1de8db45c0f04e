"""`farout prune` and `pin`: which run folders are kept."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farout.cli import Commands
from farout.cli.arguments import CONFIG, add_record_command
from farout.cli.records import open_run, record_of, required_record
from farout.cli.terminal import emit
from farout.errors import InputError

if TYPE_CHECKING:
    from farout.schemas.table import Table
    from farout.store.record import Record

ORDER = 80


def add(commands: Commands) -> None:
    prune = add_record_command(commands, "prune", "delete the folders of old runs that nothing needs", _prune)
    prune.add_argument(
        "--older-than", type=_duration, metavar="AGE", help="such as 90d; default: `retention`"
    )
    prune.add_argument(
        "--table", action="append", default=[], metavar="NAME", help="only this table; may repeat"
    )
    prune.add_argument("--dry-run", action="store_true", help="list them, and delete nothing")
    pin = add_record_command(commands, "pin", "keep a run from being pruned", _pin, "run")
    pin.add_argument("--reason", default="", metavar="TEXT", help="why")
    pin.add_argument("--remove", action="store_true", help="let it be pruned again")


def _duration(text: str) -> str:
    from farout.schemas.duration import as_timedelta

    try:
        as_timedelta(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _prune(arguments: argparse.Namespace) -> int:
    from farout.audit.prune import plan_pruning, prune
    from farout.pipeline.index import write_index
    from farout.schemas.duration import as_timedelta
    from farout.schemas.loading import load_config
    from farout.store.history import check_table
    from farout.store.ledger import read_ledger
    from farout.store.staging import locked

    record, config = record_of(arguments), arguments.config or CONFIG
    tables = load_config(config).tables if config.exists() else {}
    for name in arguments.table:
        check_table(record, name)
    names = arguments.table or dict.fromkeys(entry["table"] for entry in record.entries(None, "run"))
    periods = {name: arguments.older_than or (name in tables and tables[name].retention) for name in names}
    if not any(periods.values()):
        raise InputError("No table has a `retention`. Set one, or give --older-than, such as 90d.")
    baselines, plans = _named_baselines(record, tables), []
    for name, period in periods.items():
        if period:
            with locked(record.output, name):
                needed = {"published, or a rollback's target": read_ledger(record, name).needed_runs}
                plans.append(
                    plan_pruning(record, name, as_timedelta(period), needed | {"a baseline": baselines})
                )
                if not arguments.dry_run:
                    prune(record, plans[-1], period)
    if not arguments.dry_run:
        write_index(record)
    done = {"dry_run": arguments.dry_run, "tables": list(map(asdict, plans)), "head": record.head()}
    emit(arguments, done, _pruning_lines)
    return 0


def _named_baselines(record: Record, tables: dict[str, Table]) -> set[str]:
    from farout.store.history import find_run

    found = set()
    for table in tables.values():
        if table.baseline and table.baseline.run:
            with suppress(InputError):  # it is `first`, or lies in another output folder
                run = find_run(record, Path(table.baseline.run).name, tables=False)
                found.add(run["same_as"] or run["run_id"])
    return found


def _pruning_lines(done: dict[str, Any]) -> Iterator[str]:
    from farout.reports.words import count

    verb = "would prune" if done["dry_run"] else "pruned"
    for plan in done["tables"]:
        reports = f", and {count(len(plan['trimmed']), 'report')} of kept runs" if plan["trimmed"] else ""
        yield f"{plan['table']}: {verb} {count(len(plan['pruned']), 'run')}" + reports
        yield from (f"  {run}" for run in plan["pruned"] if done["dry_run"])
        yield from (f"  kept {run}: {why}" for run, why in plan["kept"].items())
    yield f"Record head: {done['head']}"


def _pin(arguments: argparse.Namespace) -> int:
    from farout.pipeline.index import write_index
    from farout.store.staging import locked

    found, folder = open_run(arguments, arguments.run, checked=False)
    record, table, run_id = (
        required_record(found, folder),
        folder.manifest["table"],
        folder.manifest["run_id"],
    )
    with locked(record.output, table):
        if not folder.path.exists():
            raise InputError(f"Run {run_id} was pruned a moment ago, so it cannot be pinned.")
        entry = record.append(
            "pin", table, run_id=run_id, pinned=not arguments.remove, reason=arguments.reason
        )
    write_index(record)
    emit(arguments, entry, lambda _: [f"Run {run_id} is {'no longer ' * arguments.remove}pinned."])
    return 0
