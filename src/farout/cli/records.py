"""Find the output folder, the run or the row that a command's arguments name."""

from __future__ import annotations

import argparse
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from farout.cli.arguments import CONFIG
from farout.errors import InputError
from farout.locations import output_folder

if TYPE_CHECKING:
    from farout.store.folder import RunFolder
    from farout.store.record import Record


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
    """Open a RUN. If `checked`, its files are first compared with their hashes."""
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
        runs = read_ledger(record, table).latest_runs
        paths += [folder.path.with_name(run) for run in runs if run != folder.path.name]
    for path in paths[:-1]:
        with suppress(NoSuchKeyError):
            row = RunFolder(path).find(arguments.row, arguments.key)
            return record, _intact(record, RunFolder(path)), row
    folder = _intact(record, RunFolder(paths[-1]))
    return record, folder, folder.find(arguments.row, arguments.key)


def _intact(record: Record | None, folder: RunFolder) -> RunFolder:
    """Return the folder, or refuse it if it differs from what was committed."""
    from farout.audit.verify import damage

    if problems := damage(record, folder.path):
        raise InputError(f"{folder.path} is damaged: {problems[0]}. Put back a copy of it.")
    return folder


def required_record(record: Record | None, folder: RunFolder) -> Record:
    if record is None:
        raise InputError(f"{folder.path} lies in no output folder, so it has no record. Use the original.")
    return record
