"""`farout run`: clean the tables of a config, or one file."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farout.cli import Commands, source_options
from farout.cli.arguments import CONFIG, add_command, memory_size
from farout.cli.terminal import stop_if_interrupted
from farout.errors import InputError
from farout.locations import output_folder

if TYPE_CHECKING:
    from farout.pipeline.outcome import Outcome

ORDER = 20
_TABLE_KEYS = {"by": "group_by", "column": "columns", "method": "method", "model": "models", "key": "key"}


def add(commands: Commands) -> None:
    parser = add_command(commands, "run", "clean the tables of a config, or one data file", _handle)
    parser.add_argument(
        "target", nargs="?", default=str(CONFIG), metavar="CONFIG|FILE", help=f"default: {CONFIG}"
    )
    parser.add_argument(
        "--table", action="append", default=[], metavar="NAME", help="only this table; may repeat"
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="the folder for runs; default: farout-runs"
    )
    parser.add_argument("--force", action="store_true", help="run even if nothing has changed")
    parser.add_argument("--partition", metavar="VALUE|FROM..TO", help="only this partition, or this range")
    parser.add_argument(
        "--memory-limit", type=memory_size, default=0, metavar="SIZE", help="such as 2GB; spills past it"
    )
    parser.add_argument("--dask", metavar="ADDRESS", help="run the pieces on this Dask scheduler")
    add_common(parser)
    one = parser.add_argument_group("for one data file, with no config")
    one.add_argument("--by", action="append", metavar="COL", help="a column to group by; may repeat")
    one.add_argument("--column", action="append", metavar="COL", help="a column to assess; may repeat")
    one.add_argument("--key", action="append", metavar="COL", help="a column that names a row; may repeat")
    one.add_argument("--order-by", metavar="COL", help="the column that orders rows in time")
    one.add_argument("--method", action="append", metavar="M", help="such as auto, iqr or mad; may repeat")
    one.add_argument(
        "--treat",
        action="append",
        metavar="[LEVEL=]T",
        help="such as extreme=suggestion, or extreme=suggestion,blank to try both in turn",
    )
    one.add_argument("--model", action="append", metavar="F", help='a formula, such as "y ~ x"; may repeat')
    source_options.add_options(parser, "how to read that file, where it is needed", source_options.FILE_KEYS)


def add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--direct", action="store_true", help="run the same steps without Prefect")
    parser.add_argument("--json", action="store_true", help="print the outcome as JSON")


def _handle(arguments: argparse.Namespace) -> int:
    if arguments.direct and arguments.dask:
        raise InputError("--dask runs the pieces as Prefect tasks, so it cannot go with --direct. Drop one.")
    keys: dict[str, Any] = {key: getattr(arguments, flag) for flag, key in _TABLE_KEYS.items()}
    keys = {key: value for key, value in (keys | {"order_by": arguments.order_by}).items() if value}
    for choice in arguments.treat or []:
        level, _, names = choice.rpartition("=")
        for chosen in [level] if level else ["outlier", "extreme"]:
            keys.setdefault("treat", {})[chosen] = [name.strip() for name in names.split(",")]
    if how := source_options.given(arguments, source_options.FILE_KEYS):
        keys["source"] = {"path": arguments.target} | how
    request: dict[str, Any] = {
        "tables": arguments.table,
        "output": arguments.output and str(output_folder(arguments.output, Path.cwd())),
        "force": arguments.force,
        "partition": arguments.partition,
        "memory_limit": arguments.memory_limit,
    }
    if Path(arguments.target).suffix.lower() not in (".yaml", ".yml"):
        return execute(arguments, request | {"source": arguments.target, "settings": keys}, arguments.dask)
    if keys:
        raise InputError(
            "Options such as --by and --method go with a data file. With a config, set its keys."
        )
    return execute(arguments, request | {"config": arguments.target}, arguments.dask)


def execute(
    arguments: argparse.Namespace,
    keys: dict[str, Any],
    dask: str | None = None,
    prepare: Callable[[], None] = lambda: None,
) -> int:
    """Carry out the `RunRequest` with these keys, print the outcomes, and give the exit status.

    `prepare` is called before the config is read, while a server starts.
    """
    from farout.reports.text.terminal import progress_bars

    with progress_bars() as bars:

        def progress(table: str, step: str, done: int, pieces: int) -> None:
            stop_if_interrupted()
            if bars:
                bars(table, step, done, pieces)

        if arguments.direct:
            from farout.pipeline.request import RunRequest

            prepare()
            outcomes = RunRequest(**keys).run_directly(progress)
        else:
            from farout.flows.launch import launch

            outcomes = launch(keys, dask, progress, prepare)
    stop_if_interrupted()
    reworded = partial(source_options.as_options, keys=source_options.FILE_KEYS if "source" in keys else {})
    outcomes = [replace(each, error=each.error and reworded(each.error)) for each in outcomes]
    _print(outcomes, arguments.json, keys.get("partition"), reworded)
    return max(outcome.exit_status for outcome in outcomes)


def _print(
    outcomes: list[Outcome], as_json: bool, partition: str | None, reworded: Callable[[str], str]
) -> None:
    from farout.reports.text.terminal import summary
    from farout.store.history import read_manifest

    for outcome in outcomes:
        if outcome.error:
            print(f"farout: {outcome.table}: {outcome.error}", file=sys.stderr)
        elif outcome.status == "skipped" and not as_json:
            folder = outcome.url or outcome.path
            within = f" in {partition}" if partition else ""
            print(f"{outcome.table}: skipped, nothing has changed{within} since {folder}. --force runs it.")
            print("".join(f"  {notice}\n" for notice in outcome.notices), end="")
        elif outcome.path and not as_json:
            manifest = read_manifest(outcome.path)
            # A run that cleaned nothing has an earlier run's folder, whose holds may have ended since.
            has_summary = manifest["status"] == outcome.status and not (
                outcome.repeated and outcome.published
            )
            print(summary(outcome.path, reworded) if has_summary else f"{outcome.table}: {outcome.status}")
            for notice in outcome.notices:
                if not (has_summary and notice in manifest["notices"]):
                    print(notice)
            if outcome.url:
                print(f"Stored at {outcome.url}.")
            if outcome.published:
                print(f"Published to {outcome.published}.")
    if heads := [outcome.head for outcome in outcomes if outcome.head and outcome.path and not as_json]:
        print(f"Record head: {heads[-1]}")
    if as_json:
        print(json.dumps({"runs": [outcome.as_json() for outcome in outcomes]}))
