"""`farout approve`: let a held load through."""

from __future__ import annotations

import argparse
import json

from farout.cli import Commands
from farout.cli.arguments import add_table_command, job_of

ORDER = 74


def add(commands: Commands) -> None:
    parser = add_table_command(commands, "approve", "publish a load that was held, on the record", _handle)
    parser.add_argument("--partition", metavar="VALUE|FROM..TO", help="default: all that are held")
    parser.add_argument("--reviewer", required=True, metavar="NAME", help="who decided")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why")
    parser.add_argument("--discard", action="store_true", help="end the hold, and publish none of its rows")


def _handle(arguments: argparse.Namespace) -> int:
    from farout.pipeline.index import write_index
    from farout.publish.approval import approve
    from farout.reports.words import listing
    from farout.store.ledger import WHOLE
    from farout.store.record import Record

    job = job_of(arguments)
    entry = approve(job, arguments.partition, arguments.reviewer, arguments.reason, discard=arguments.discard)
    assert job.output
    write_index(record := Record(job.output))
    if arguments.json:
        print(json.dumps(entry))
        return 0
    labels = list(entry["partitions"])
    what = f"run {entry['run_id']}" if labels == [WHOLE] else f"partition {listing(labels)}"
    verb = "discarded" if arguments.discard else "approved and published" if job.table.publish else "approved"
    print(f"{job.name}: {verb} {what}.\nRecord head: {record.head()}")
    return 0
