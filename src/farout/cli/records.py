"""What the commands that read an output folder share: finding it, finding a run, and printing."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farout.cli import Commands
from farout.errors import InputError
from farout.locations import output_folder

if TYPE_CHECKING:
    from farout.store.folder import RunFolder
    from farout.store.record import Record

CONFIG = Path("farout.yaml")


def add_command(
    commands: Commands, name: str, purpose: str, handle: Callable[[argparse.Namespace], int], *runs: str
) -> argparse.ArgumentParser:
    """Add a command that reads an output folder. `runs` names its positional arguments."""
    parser = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
    for run in runs:
        parser.add_argument(
            run, metavar="RUN", help="a run's id, its start or its folder; or a table, for its latest"
        )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="the folder of runs; default: the config's"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help=f"default: {CONFIG}")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(handle=handle)
    return parser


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


def record_of(arguments: argparse.Namespace) -> Record:
    """Find the record: in --output, the config's output, the default folder or the current one."""
    from farout.schemas.documents import DEFAULT_OUTPUT, read_document
    from farout.store.files import RECORD
    from farout.store.record import Record

    output = Path(DEFAULT_OUTPUT)
    if arguments.output:
        output = output_folder(arguments.output, Path())
    elif (config := arguments.config or CONFIG).exists() or arguments.config:
        keys = read_document(config).data
        keys = keys if isinstance(keys, dict) else {}
        output = output_folder(str(keys.get("output", output)), config.parent, keys.get("output_options"))
    elif Path(RECORD).exists():
        output = Path()
    record = Record(output.resolve())
    if not (record.current().exists() if record.mirror else output.is_dir()):
        raise InputError(f"There is no folder of runs at {record.location}. Give --output or --config.")
    return record


def locate(arguments: argparse.Namespace, name: str) -> tuple[Record | None, Path | None]:
    """Return the record that a RUN belongs to, if any, and the run's folder if RUN is a path."""
    from farout.store.files import MANIFEST
    from farout.store.history import run_in_a_bucket
    from farout.store.record import Record

    if found := run_in_a_bucket(name):
        return found
    if not (Path(name) / MANIFEST).is_file():
        if Path(name).name != name:
            raise InputError(
                f"{name} is not a run folder: it has no {MANIFEST}. `farout runs` lists the runs."
            )
        return record_of(arguments), None
    folder = Path(name).resolve()
    record = Record(folder.parent.parent)
    return record if record.path.exists() else None, folder


def open_run(
    arguments: argparse.Namespace, name: str, *, checked: bool = True
) -> tuple[Record | None, RunFolder]:
    from farout.store.folder import RunFolder
    from farout.store.history import find_folder

    record, folder = locate(arguments, name)
    if folder is None:
        assert record
        folder = find_folder(record, name)
    return record, _intact(record, RunFolder(folder)) if checked else RunFolder(folder)


def open_row(arguments: argparse.Namespace) -> tuple[Record | None, RunFolder, int]:
    """Find the row that --row or --key means. A table's key is looked for in all its partitions' runs."""
    from farout.store.folder import NoSuchKeyError, RunFolder
    from farout.store.ledger import read_ledger

    record, folder = open_run(arguments, arguments.run, checked=False)
    paths, table = [folder.path], folder.manifest["table"]
    if record and arguments.key and arguments.run == table and folder.manifest["scope"]["partitions"]:
        runs = {version.run_id for version in read_ledger(record, table).latest.values()}
        paths += [folder.path.with_name(run) for run in sorted(runs - {folder.path.name}, reverse=True)]
    for path in paths[:-1]:
        with suppress(NoSuchKeyError):
            row = RunFolder(path).find(arguments.row, arguments.key)
            return record, _intact(record, RunFolder(path)), row
    folder = _intact(record, RunFolder(paths[-1]))
    return record, folder, folder.find(arguments.row, arguments.key)


def _intact(record: Record | None, folder: RunFolder) -> RunFolder:
    from farout.audit.verify import damage

    if problems := damage(record, folder.path):
        raise InputError(f"{folder.path} is damaged: {problems[0]}. Put back a copy of it.")
    return folder


def recorded(record: Record | None, folder: RunFolder) -> Record:
    if record is None:
        raise InputError(f"{folder.path} lies in no output folder, so it has no record. Use the original.")
    return record


def emit(arguments: argparse.Namespace, data: Any, lines: Callable[[Any], Iterable[str]]) -> None:
    """Print `data` as JSON, or as the lines that tell it."""
    from farout.plain import plain
    from farout.reports.words import visible

    data = plain(data)
    print(json.dumps(data) if arguments.json else "\n".join(visible(line.rstrip()) for line in lines(data)))
