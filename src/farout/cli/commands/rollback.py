"""`farout rollback`: undo a table's last publish."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from farout.cli import Commands

ORDER = 75


def add(commands: Commands) -> None:
    parser = commands.add_parser("rollback", help="publish a table's previous good run again")
    parser.add_argument("table", metavar="TABLE", help="a table's name in the config")
    parser.add_argument("--config", default="farout.yaml", metavar="FILE", help="default: farout.yaml")
    parser.add_argument("--output", type=Path, metavar="DIR", help="the folder of runs, if not the config's")
    parser.add_argument("--to", metavar="RUN", help="go further back, to this published run")
    parser.add_argument("--json", action="store_true", help="print the record's new entry as JSON")
    parser.set_defaults(handle=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    from farout.pipeline.index import write_index
    from farout.pipeline.request import RunRequest
    from farout.publish.publisher import roll_back
    from farout.store.record import Record

    output = arguments.output and str(arguments.output)
    (job,) = RunRequest(arguments.config, [arguments.table], output=output).jobs()
    entry = roll_back(job, arguments.to and Path(arguments.to).name)
    assert job.output
    write_index(Record(job.output))
    if arguments.json:
        print(json.dumps(entry))
        return 0
    print(
        f"{job.name}: {entry['target']} holds run {entry['run_id']} again, in place of {entry['replaces']}."
    )
    what = "Each partition stays so until it" if entry["partitions"] else "It stays so until the source"
    print(f"{what} or the config changes, or `farout run --force`.")
    print(f"Record head: {entry['hash']}")
    return 0
