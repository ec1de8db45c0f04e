"""`farout rollback`: undo a table's last publish."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from farout.cli import Commands
from farout.cli.arguments import add_table_command, job_of

ORDER = 75


def add(commands: Commands) -> None:
    parser = add_table_command(commands, "rollback", "publish a table's previous good run again", _handle)
    parser.add_argument("--to", metavar="RUN", help="go further back, to this published run")


def _handle(arguments: argparse.Namespace) -> int:
    from farout.pipeline.index import write_index
    from farout.publish.publisher import roll_back
    from farout.store.record import Record

    job = job_of(arguments)
    entry = roll_back(job, arguments.to and Path(arguments.to).name)
    assert job.output
    write_index(Record(job.output))
    if arguments.json:
        print(json.dumps(entry))
        return 0
    state = f"holds run {entry['run_id']} again, in place of {entry['replaces']}"
    if entry["run_id"] == entry["replaces"]:  # the publish was an approval's, of some of that run's rows
        state = "is as it was before its last publish"
    print(f"{job.name}: {entry['target']} {state}.")
    what = "Each partition stays so until it" if entry["partitions"] else "It stays so until the source"
    print(f"{what} or the config changes, or `farout run --force`.")
    print(f"Record head: {entry['hash']}")
    return 0
