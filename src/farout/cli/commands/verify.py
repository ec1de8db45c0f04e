"""`farout verify`, `restore` and `replay`: check that the runs are what they claim to be."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from farout.buckets import is_remote
from farout.cli import Commands
from farout.cli.arguments import CONFIG, add_record_command
from farout.cli.records import locate, open_run, record_of
from farout.cli.terminal import emit
from farout.errors import FaroutError, InputError
from farout.locations import output_folder

if TYPE_CHECKING:
    from farout.audit.verify import Verification
    from farout.store.record import Record

ORDER = 45


def add(commands: Commands) -> None:
    verify = add_record_command(
        commands, "verify", "find edited, missing or added files and runs, and targets that differ", _verify
    )
    verify.add_argument("target", nargs="?", metavar="OUTPUT|RUN", help="default: every run of the config")
    verify.add_argument("--head", type=_hash, metavar="HASH", help="a head hash that the record must hold")
    restore = add_record_command(commands, "restore", "rebuild a run's source as Parquet", _restore, "run")
    restore.add_argument("file", type=Path, metavar="FILE", help="a new .parquet file")
    add_record_command(commands, "replay", "recompute a run from its folder, and compare", _replay, "run")


def _hash(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{16,64}", text.lower()):
        raise argparse.ArgumentTypeError("give a head hash, or at least its first 16 digits")
    return text.lower()


def _verify(arguments: argparse.Namespace) -> int:
    from farout.audit.verify import Verification, verify
    from farout.store.staging import check_folder

    record, folder = _what_to_verify(arguments)
    if record:
        result = verify(record, arguments.head, folder)
        if not (result.entries or result.problems):
            raise InputError(f"There are no runs in {record.location}. Give the `output` folder of a config.")
        if folder is None:
            _verify_targets(arguments.config or CONFIG, record, result)
    elif arguments.head:
        raise InputError(
            f"{folder} lies in no output folder, so it has no record to hold a head. Drop --head."
        )
    else:
        assert folder
        result = Verification(check_folder(folder), runs=1)
    emit(arguments, {"ok": not result.problems} | asdict(result), _verification_lines)
    return int(bool(result.problems))


def _what_to_verify(arguments: argparse.Namespace) -> tuple[Record | None, Path | None]:
    """Return the record that OUTPUT|RUN belongs to, if any, and the run's folder if it names one run."""
    from farout.store.files import MANIFEST, RECORD
    from farout.store.history import RUN_ID, find_folder
    from farout.store.record import Record

    if not arguments.target:
        return record_of(arguments), None
    path = Path(arguments.target).resolve()
    if is_remote(arguments.target) and not RUN_ID.fullmatch(path.name):
        return Record(output_folder(arguments.target, Path())), None
    if (path.parent / RECORD).exists():  # one table's folder
        return Record(path.parent), None
    if not path.is_dir():  # a run's id or address, or a table's name
        record, folder = locate(arguments, arguments.target)
        assert record
        return record, folder or find_folder(record, arguments.target)
    if not ((path / MANIFEST).exists() or (path / "treated.parquet").exists()):  # an output folder
        return Record(path), None
    return Record(path.parent.parent) if (path.parent.parent / RECORD).exists() else None, path


def _verify_targets(config: Path, record: Record, result: Verification) -> None:
    """Compare the config's targets with the record. One that cannot be read gives only a note."""
    if not config.exists() or next(record.stream(None, "publish"), None) is None:
        return
    from farout.audit.verify_target import target_problems
    from farout.pipeline.request import RunRequest

    try:
        jobs = RunRequest(str(config)).jobs()
    except InputError as error:
        jobs, result.notes = [], [f"The targets were not checked. {error}"]
    for job in (job for job in jobs if job.table.publish and job.output == record.output):
        try:
            result.problems += target_problems(job, record)
            result.targets += 1
        except (FaroutError, OSError) as error:
            result.notes.append(f"{job.name}: the target was not checked. {error}")


def _verification_lines(result: dict[str, Any]) -> Iterator[str]:
    from farout.reports.words import count

    yield from (*result["problems"], *result["notes"])
    verdict = f"Found {count(len(result['problems']), 'problem')} in" if result["problems"] else "Verified"
    if result["head"]:
        folders, lines = count(result["runs"], "run folder"), count(result["entries"], "line")
        targets = f", {count(result['targets'], 'target')}" if result["targets"] else ""
        yield f"{verdict} {folders}{targets} and a record of {lines}."
        yield f"Record head: {result['head']}"
    elif result["ok"]:
        yield "Verified the folder against its own manifest. No record is beside it to vouch for that."


def _restore(arguments: argparse.Namespace) -> int:
    from farout.audit.restore import restore

    _, folder = open_run(arguments, arguments.run)
    restore(folder, arguments.file)
    done = {"path": arguments.file.resolve(), "rows": folder.rows} | folder.manifest["scope"]
    scope = "" if done["partitions"] is None else " They are the run's partitions, not the whole source."
    emit(arguments, done, lambda _: [f"Restored {folder.rows:,} rows to {arguments.file}.{scope}"])
    return 0


def _replay(arguments: argparse.Namespace) -> int:
    from farout.audit.replay import Replay, replay
    from farout.audit.verify import damage

    record, folder = open_run(arguments, arguments.run, checked=False)
    problems = damage(record, folder.path)
    result = Replay(differences=problems) if problems else replay(folder)
    same = f"The replay gives the same {', '.join(result.compared)}."
    same = same if result.compared else "Nothing could be compared. The run's files match their hashes."
    lines = [*result.notes, *(result.differences or [same])]
    emit(arguments, {"ok": not result.differences} | asdict(result), lambda _: lines)
    return int(bool(result.differences))
