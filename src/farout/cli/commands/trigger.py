"""`farout trigger`: ask the server for a run of one table."""

import argparse
from pathlib import Path

from farout.cli import Commands

ORDER = 71


def add(commands: Commands) -> None:
    parser = commands.add_parser("trigger", help="ask the server to run a table now")
    parser.add_argument("table", metavar="TABLE", help="a table's name in the config")
    parser.add_argument("--partition", metavar="VALUE|FROM..TO", help="only this partition, or this range")
    parser.add_argument("--reason", metavar="TEXT", help="why, for the record")
    parser.add_argument("--config", type=Path, help="the config that is being served; default: farout.yaml")
    parser.add_argument("--wait", action="store_true", help="until the run ends, and exit with its status")
    parser.set_defaults(handle=_handle)


def _handle(arguments: argparse.Namespace) -> int:
    from farout.flows.serving import trigger

    return trigger(arguments.table, arguments.config, arguments.partition, arguments.reason, arguments.wait)
