"""Check the record's chain, and each run folder against it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from farout.errors import InputError
from farout.store.files import MANIFEST, RECORD
from farout.store.history import trimmed_runs
from farout.store.ledger import Ledger
from farout.store.record import NO_HASH, Entry, Record, line_hash, parse
from farout.store.staging import Stage, check_folder, stored_folders

_REVIEWED_FILES = ("treated", "flagged", "changes", "quarantine", "fences", "profile", "inputs/reviews")


@dataclass
class Verification:
    problems: list[str] = field(default_factory=list)
    entries: int = 0
    runs: int = 0
    head: str | None = None
    targets: int = 0
    notes: list[str] = field(default_factory=list)
    """The targets that could not be read, and why."""


def damage(record: Record | None, folder: Path) -> list[str]:
    """List how a run folder differs from what was committed, as far as that is known."""
    entries = record.entries(folder.parent.name, "run", "prune") if record else []
    recorded = next((e.get("manifest") for e in entries if e.get("run_id") == folder.name), None)
    return check_folder(folder, recorded, trimmed=folder.name in trimmed_runs(entries))


def check_for_review(record: Record, ledger: Ledger, table: str, run_id: str) -> Path:
    """Return a run's folder, or refuse it if the files that a reviewer is shown have changed."""
    if run_id not in ledger.runs or not (path := record.output / table / run_id).is_dir():
        raise InputError(f"{table!r} has no folder of a run {run_id!r}. See `farout runs`.")
    if problems := check_folder(path, ledger.runs[run_id]["manifest"], _REVIEWED_FILES):
        raise InputError(f"{path} is damaged: {problems[0]}. Put back a copy of it.")
    return path


def verify(record: Record, head: str | None = None, only: Path | None = None) -> Verification:
    """Check the record and its folders, or `only` one. The chain must pass through `head`, if given."""
    # Listed first: a folder that appears after this has its entry by then.
    present = [only] if only else stored_folders(record)
    if record.mirror:
        record.mirror.download_record()
    result = Verification()
    entries = _chain(record, result)
    if head and not any(entry["hash"].startswith(head) for entry in entries):
        result.problems.append(
            f"{RECORD}: no entry has the hash {head}: the record was cut short or rewritten"
        )
    runs = {record.output / e["table"] / e["run_id"]: e for e in entries if "manifest" in e}
    pruned = _pruned(record, entries)
    found, trimmed = {}, trimmed_runs(entries)
    for folder, entry in runs.items():
        if only in (None, folder) and (folder not in pruned or folder.exists()):
            found[folder] = _check_run(record, entry, folder.name in trimmed)
    # A run may have been pruned while it was being checked.
    if any(found.values()):
        pruned = _pruned(record, _chain(record, Verification()))
    for folder, problems in found.items():
        if folder not in pruned or folder.exists():
            result.runs += 1
            result.problems += [f"{folder.parent.name}/{folder.name}: {problem}" for problem in problems]
    tables = {entry["table"] for entry in entries}
    for path in sorted(present):
        if path not in runs and (path.parent.name in tables or (path / MANIFEST).exists()):
            result.problems.append(f"{path.parent.name}/{path.name}: was added: the record does not have it")
    return result


def _chain(record: Record, result: Verification) -> list[Entry]:
    entries: list[Entry] = []
    previous = NO_HASH
    for number, line in enumerate(record.lines(), 1):
        entry, where = parse(line), f"{RECORD}, line {number}"
        if entry is None:
            result.problems.append(f"{where}: is not an entry")
            continue
        if edited := entry["hash"] != line_hash(line):
            result.problems.append(f"{where}: was edited")
        if entry["previous"] != previous:
            result.problems.append(f"{where}: breaks the chain: entries were removed, added or reordered")
        previous = entry["hash"]
        if not edited or all(isinstance(entry.get(name), str) for name in ("table", "run_id", "hash")):
            entries.append(entry)
    result.entries, result.head = len(entries), previous if entries else None
    return entries


def _pruned(record: Record, entries: list[Entry]) -> set[Path]:
    return {
        record.output / e["table"] / run for e in entries if e["kind"] == "prune" for run in e.get("runs", ())
    }


def _check_run(record: Record, entry: Entry, trimmed: bool) -> list[str]:
    stage = Stage(record, entry["table"], entry["run_id"])
    problems = ["the run folder is missing"]
    if record.mirror:
        with record.mirror.fresh_copy(stage.target) as copy:
            return check_folder(copy, entry["manifest"], trimmed=trimmed) if any(copy.iterdir()) else problems
    # A run that was committed a moment ago, or by a process that then died, is still staged.
    for folder in (stage.folder, stage.target):
        try:
            if folder.is_dir() and not (problems := check_folder(folder, entry["manifest"], trimmed=trimmed)):
                break
        except OSError as error:
            problems = [f"cannot be read: {error.strerror}"]
    return problems
