"""`farout demo`: clean a generated table."""

import argparse
import shlex
from pathlib import Path

from farout.cli import Commands
from farout.cli.arguments import add_command
from farout.cli.commands.run import add_common, execute

ORDER = 0


def add(commands: Commands) -> None:
    parser = add_command(commands, "demo", "build a small warehouse of app revenue, and clean it", _handle)
    parser.add_argument(
        "--output", type=Path, default=Path("farout-demo"), metavar="DIR", help="default: farout-demo"
    )
    add_common(parser)


def _handle(arguments: argparse.Namespace) -> int:
    def prepare() -> None:
        from farout.demo import build

        build(arguments.output)

    config = arguments.output / "farout.yaml"
    status = execute(arguments, {"config": str(config), "force": True}, prepare=prepare)
    if status == 0 and not arguments.json:
        print(f"\nIn {arguments.output}, try `farout runs`, or edit farout.yaml and `farout run`.")
        print(f"To decide the flags in a browser: farout ui {shlex.quote(str(arguments.output))}")
    return status
