"""The runs of an output folder, from its record. It imports no table library, and so loads quickly."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from farout.buckets import is_remote
from farout.errors import InputError, did_you_mean
from farout.locations import output_folder
from farout.store.files import MANIFEST, REPORT
from farout.store.ledger import Ledger
from farout.store.record import Entry, Record
from farout.store.remote.mirror import fetch, url_of
from farout.store.staging import Stage

RUN_ID = re.compile(r"\d{8}T\d{6}-\w+")
FORMAT_VERSION = 1
_SHOWN = (
    *("table", "run_id", "status", "started", "by", "trigger", "flow_run_id", "version", "fingerprint"),
    *("rows", "flags", "incidents", "error", "same_as", "hash"),
)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((fetch(folder) / MANIFEST).read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} has no readable {MANIFEST}. `farout verify` lists any damage.") from None
    if newer:
        raise InputError(f"{folder} was written by a later release, in a newer format. Upgrade farout.")
    return manifest


def folder_of(record: Record, entry: Mapping[str, Any]) -> Path:
    return record.output.joinpath(entry["table"], entry["run_id"])


def pinned(entries: Iterable[Entry]) -> set[str]:
    latest = {entry["run_id"]: entry["pinned"] for entry in entries if entry["kind"] == "pin"}
    return {run_id for run_id, held in latest.items() if held}


def trimmed_runs(entries: Iterable[Entry]) -> set[str]:
    """Return the runs whose report `prune` has deleted."""
    return {run_id for entry in entries if entry["kind"] == "prune" for run_id in entry.get("trimmed", ())}


def runs(record: Record, table: str | None = None, *, skipped: bool = True) -> list[dict[str, Any]]:
    """Return every run, newest first. A folder that the record lacks is described from its manifest."""
    entries = record.entries(table, skipped=skipped)
    pins, failures, pruned, ledgers = pinned(entries), {}, set(), defaultdict[str, Ledger](Ledger)
    for entry in entries:
        if entry["kind"] == "failure":
            failures[entry["run_id"]] = entry["error"]
        elif entry["kind"] == "prune":
            pruned.update(entry["runs"])
        elif entry["kind"] in ("publish", "rollback"):
            ledgers[entry["table"]].add(entry)
    live = {run for each in ledgers.values() if each.current for run in each.current.suppliers.values()}
    recorded = {entry["run_id"]: entry for entry in entries if entry["kind"] == "run"}
    strays = [p for p in record.output.glob("[!.]*/[!.]*") if p.name not in recorded]
    others = [_as_entry(p) for p in strays if table in (None, p.parent.name) and (p / MANIFEST).exists()]
    result, trimmed = [], trimmed_runs(entries)
    for entry in sorted([*recorded.values(), *others], key=lambda entry: entry["started"], reverse=True):
        run_id = entry["run_id"]
        kept = "manifest" in entry and run_id not in pruned
        result.append(
            _summary(entry, f"{record.output}{os.sep}{entry['table']}{os.sep}{run_id}" if kept else None)
            | {"published": run_id in live, "pinned": run_id in pins, "pruned": run_id in pruned}
            | {"trimmed": run_id in trimmed}
            | ({"status": "failed", "error": failures[run_id]} if run_id in failures else {})
        )
    return result


def find_run(record: Record, name: str, *, tables: bool = True) -> dict[str, Any]:
    """Return the run whose id starts so, or the latest run of the table with this name."""
    every = runs(record, skipped=False)
    if not any(name == run["table"] or run["run_id"].startswith(name) for run in every):
        every = runs(record)
    if not every:
        raise InputError(f"There are no runs in {record.location}. Give --output, or a run's folder.")
    if tables and any(run["table"] == name for run in every):
        newest = runs(record, name)[0]
        name = newest["same_as"] or newest["run_id"]
    found = [run for run in every if name and run["run_id"].startswith(name)]
    if len(found) > 1:
        raise InputError(f"{len(found):,} runs start with {name!r}. Give more of the id: see `farout runs`.")
    if not found:
        hint = did_you_mean(name, [*dict.fromkeys(run["table"] for run in every), every[0]["run_id"]])
        raise InputError(f"There is no run {name!r} in {record.location}; `farout runs` lists them. {hint}")
    if found[0]["path"] and not Path(found[0]["path"]).exists():
        with suppress(OSError):  # its process may have died after its entry, and before the rename
            Stage(record, found[0]["table"], found[0]["run_id"]).move()
    return found[0]


def find_folder(record: Record, name: str, *, tables: bool = True) -> Path:
    """Return a run's folder. For a skipped run, that is the folder of the run that it repeated."""
    run = find_run(record, name, tables=tables)
    if run["table"] == name:  # its newest runs may have failed
        run = next((each for each in runs(record, name, skipped=False) if each["path"]), run)
    if run["same_as"]:
        run = find_run(record, run["same_as"])
    if run["pruned"]:
        raise InputError(f"Run {run['run_id']} has been pruned. `farout show` gives what the record has.")
    if not run["path"]:
        raise InputError(f"Run {run['run_id']} failed, and has no folder. `farout show` gives its error.")
    return Path(run["path"])


def run_in_a_bucket(address: str) -> tuple[Record, Path] | None:
    """Return the record and the folder of the run at a URL, or None if the address is not a run's URL."""
    output, _, run_id = [*address.rstrip("/").rsplit("/", 2), "", ""][:3]
    if not (is_remote(output) and RUN_ID.fullmatch(run_id)):
        return None
    record = Record(output_folder(output, Path()))
    return record, fetch(find_folder(record, run_id))


def check_table(record: Record, table: str) -> None:
    if not (record.output / table).is_dir() and not record.entries(table):
        known = dict.fromkeys(entry["table"] for entry in record.entries())
        raise InputError(f"{record.location} has no runs of {table!r}. {did_you_mean(table, known)}")


def describe(record: Record | None, folder: Path | None, name: str) -> dict[str, Any]:
    """Return a run as `runs` does, with any `config` and `manifest`, and its later `events`."""
    if record:
        run = find_run(record, folder.name if folder else name)
        entries = [
            e for e in record.entries(run["table"]) if run["run_id"] in (e.get("run_id"), *e.get("runs", ()))
        ]
    else:
        assert folder
        entry = _as_entry(folder)
        run, entries = _summary(entry | read_manifest(folder), str(folder)), []
    manifest = read_manifest(fetch(Path(run["path"]), REPORT)) if run["path"] else None
    config = (manifest or next(iter(entries), {})).get("config")
    return run | {
        "config": config,
        "manifest": manifest,
        "events": [e for e in entries if e["kind"] != "run"],
    }


def _summary(entry: Entry, path: str | None) -> dict[str, Any]:
    return {name: entry.get(name) for name in _SHOWN} | {
        "path": path,
        **({"url": url} if path and (url := url_of(Path(path))) else {}),
        "failed_gates": entry.get("failed_gates", []),
        "fences": entry.get("fences", {}),
        "partitions": list(entry["partitions"]) if entry.get("partition_by") else None,
        **dict.fromkeys(("published", "pinned", "pruned", "trimmed"), False),
    }


def _as_entry(folder: Path) -> Entry:
    manifest = read_manifest(folder)
    return manifest | {
        "table": folder.parent.name,
        "run_id": folder.name,
        "manifest": None,
        "fences": manifest["typical_fences"],
        "version": manifest["versions"]["farout"],
        "fingerprint": manifest["source"]["fingerprint"],
        "partitions": manifest["scope"]["partitions"],
        "partition_by": manifest["scope"].get("partition_by"),
        "failed_gates": [gate["name"] for gate in manifest["gates"] if not gate["passed"]],
    }
