"""`farout trigger`: ask the server for a run of one table."""

import argparse
from pathlib import Path

from farout.cli import Commands
from farout.cli.arguments import CONFIG, add_command

ORDER = 71


def add(commands: Commands) -> None:
    parser = add_command(commands, "trigger", "ask the server to run a table now", _handle)
    parser.add_argument("table", metavar="TABLE", help="a table's name in the config")
    parser.add_argument("--partition", metavar="VALUE|FROM..TO", help="only this partition, or this range")
    parser.add_argument("--reason", metavar="TEXT", help="why, for the record")
    parser.add_argument("--config", type=Path, help=f"the config that is being served; default: {CONFIG}")
    parser.add_argument("--wait", action="store_true", help="until the run ends, and exit with its status")


def _handle(arguments: argparse.Namespace) -> int:
    from farout.flows.serving import trigger

    return trigger(arguments.table, arguments.config, arguments.partition, arguments.reason, arguments.wait)
