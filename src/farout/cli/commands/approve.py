"""`farout approve`: let a held load through."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from farout.cli import Commands

ORDER = 74


def add(commands: Commands) -> None:
    parser = commands.add_parser("approve", help="publish a load that was held, on the record")
    parser.add_argument("table", metavar="TABLE", help="a table's name in the config")
    parser.add_argument("--partition", metavar="VALUE|FROM..TO", help="default: all that are held")
    parser.add_argument("--reviewer", required=True, metavar="NAME", help="who decided")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why")
    parser.add_argument("--discard", action="store_true", help="end the hold, and publish none of its rows")
    parser.add_argument("--config", default="farout.yaml", metavar="FILE", help="default: farout.yaml")
    parser.add_argument("--output", type=Path, metavar="DIR", help="the folder of runs, if not the config's")
    parser.add_argument("--json", action="store_true", help="print the record's new entry as JSON")
    parser.set_defaults(handle=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    from farout.pipeline.index import write_index
    from farout.pipeline.request import RunRequest
    from farout.publish.approval import approve
    from farout.reports.words import listing
    from farout.store.ledger import WHOLE
    from farout.store.record import Record

    output = arguments.output and str(arguments.output)
    (job,) = RunRequest(arguments.config, [arguments.table], output=output).jobs()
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
