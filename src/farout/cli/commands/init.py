"""`farout init`: write a starter config from a look at the data."""

import argparse
from pathlib import Path

from farout.cli import Commands, source_options
from farout.cli.arguments import CONFIG, add_command
from farout.errors import InputError

ORDER = 15
_SOURCE_KEYS = source_options.DATABASE_KEYS | source_options.FILE_KEYS


def add(commands: Commands) -> None:
    parser = add_command(commands, "init", "look at a source, and write or add to a config", _handle)
    parser.add_argument("source", metavar="SOURCE", help="a file, a glob, a folder or a database's URL")
    parser.add_argument("--config", type=Path, default=CONFIG, metavar="FILE", help=f"default: {CONFIG}")
    parser.add_argument("--schema", metavar="NAME", help="take every table in this schema of the database")
    parser.add_argument("--force", action="store_true", help="replace the config and contracts that exist")
    source_options.add_options(parser, "keys of the source, where they are needed", _SOURCE_KEYS)


def _handle(arguments: argparse.Namespace) -> int:
    from farout.onboarding.starter import write_starter

    settings = source_options.given(arguments, _SOURCE_KEYS)
    try:
        for line in write_starter(
            arguments.source, settings, arguments.schema, arguments.config, overwrite=arguments.force
        ):
            print(line, flush=True)
    except InputError as error:
        raise InputError(source_options.as_options(str(error), _SOURCE_KEYS)) from None
    return 0
