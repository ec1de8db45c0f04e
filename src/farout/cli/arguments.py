"""Arguments that several commands take."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from farout.cli import Commands

if TYPE_CHECKING:
    from farout.schemas.config import Job

CONFIG = Path("farout.yaml")
Handler = Callable[[argparse.Namespace], int]
"""Carries out a command, and returns its exit status."""


def add_command(commands: Commands, name: str, purpose: str, handle: Handler) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
    parser.set_defaults(handle=handle)
    return parser


def add_record_command(
    commands: Commands, name: str, purpose: str, handle: Handler, *runs: str
) -> argparse.ArgumentParser:
    """Add a command that reads an output folder. `runs` names its positional arguments."""
    parser = add_command(commands, name, purpose, handle)
    for run in runs:
        parser.add_argument(
            run, metavar="RUN", help="a run's id, its start or its folder; or a table, for its latest"
        )
    add_output_choice(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def add_table_command(
    commands: Commands, name: str, purpose: str, handle: Handler
) -> argparse.ArgumentParser:
    """Add a command that changes what one table of a config has published. `job_of` finds that table."""
    parser = add_command(commands, name, purpose, handle)
    parser.add_argument("table", metavar="TABLE", help="a table's name in the config")
    add_output_choice(parser)
    parser.add_argument("--json", action="store_true", help="print the record's new entry as JSON")
    return parser


def job_of(arguments: argparse.Namespace) -> Job:
    from farout.errors import InputError
    from farout.pipeline.request import RunRequest

    if not (arguments.config or Path(CONFIG).exists()):
        raise InputError(f"There is no {CONFIG} here, to say where the table is published. Give --config.")
    output = arguments.output and str(arguments.output)
    (job,) = RunRequest(str(arguments.config or CONFIG), [arguments.table], output=output).jobs()
    return job


def add_output_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="the folder of runs; default: the config's"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help=f"default: {CONFIG}")


def add_row_choice(parser: argparse.ArgumentParser, *, required: bool) -> None:
    which = parser.add_mutually_exclusive_group(required=required)
    which.add_argument("--row", type=int, metavar="N", help="a row of the source, counted from 1")
    which.add_argument(
        "--key", action="append", default=[], metavar="[COL=]VALUE", help="once per key column"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r}: give a whole number above 0")
    return int(text)


def memory_size(text: str) -> int:
    """Parse a size such as `2GB` or `1.5GiB`, in bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([MGT])(I?)B?", text.strip().upper())
    size = int(float(match[1]) * (1024 if match[3] else 1000) ** ("MGT".index(match[2]) + 2)) if match else 0
    if size < 500_000_000:
        raise argparse.ArgumentTypeError(f"{text!r}: give a size of at least 500MB, such as 2GB")
    return size
