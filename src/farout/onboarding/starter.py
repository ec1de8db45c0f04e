"""Look at sources, and write their config and contracts."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from farout import secrets
from farout.engine.snapshot import Piece, Snapshot
from farout.engine.subsets import subset
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.onboarding.candidates import Candidate, candidates
from farout.onboarding.config_file import extended_text, new_text
from farout.onboarding.proposal import NothingToAssessError, Proposal, propose
from farout.onboarding.text import TREATMENT_ADVICE, contract_text, inline, table_lines
from farout.schemas.config import Config
from farout.schemas.documents import Document
from farout.schemas.loading import load_config, parse
from farout.schemas.sections.source import Source
from farout.sources.connection import Database
from farout.sources.extract import extract
from farout.stats.arrays import Bools
from farout.store.files import replace_text

PASSWORD_VARIABLE = "FAROUT_DB_PASSWORD"


def write_starter(
    location: str, settings: dict[str, Any], schema: str | None, path: Path, *, overwrite: bool
) -> Iterator[str]:
    """Write a config, or add to the one at `path`. Yields the lines to print, as the tables are read."""
    existing = load_config(path) if path.exists() and not overwrite else None
    found = candidates(location, settings, schema)
    written, variable = _as_written(found[0].source, path, existing)
    draft = _Draft(path, existing, written, whole_schema=schema is not None)
    for candidate in found:
        label = candidate.source.get("table", "The source")
        if name := draft.name_in_config(candidate):
            if schema is None:
                raise InputError(f"{path} has this source already, as {name!r}. --force replaces the file.")
            yield f"{label}: already there, as {name}."
            continue
        try:
            proposal = _look_at(candidate, asked_for=schema is None)
        except InputError as error:
            if schema is not None:
                yield f"{label}: passed over: {str(error).rstrip('.')}."
                continue
            if isinstance(error, NothingToAssessError):
                raise InputError(f"There is nothing to propose for the source: {error}.") from None
            raise
        name = draft.add(candidate, proposal)
        yield f"{name}: {proposal.rows:,} rows; assesses {', '.join(proposal.measures)}."
    if not draft.tables:
        if existing is None:
            raise InputError(f"No table in {schema!r} has anything to assess. Check --schema.")
        yield f"Nothing to add to {path}."
        return
    yield draft.save(overwrite=overwrite)
    if variable:
        yield f"The password is not in it: set {variable}."
    yield "Read them, then: farout run" + ("" if path == Path("farout.yaml") else f" {path}")


def _look_at(candidate: Candidate, *, asked_for: bool) -> Proposal:
    work = Workspace()
    snapshot = extract(parse(Source, Document(candidate.source, "farout init")), Path.cwd(), (), work)
    if snapshot.rejects is not None:  # they will be quarantined, and a total's blanks would hide the key
        snapshot = subset(snapshot, work, partial(_not_rejected, snapshot))
    return propose(snapshot, work, candidate.keys, asked_for=asked_for)


def _not_rejected(snapshot: Snapshot, piece: Piece) -> Bools:
    return np.isin(np.arange(piece.rows), snapshot.rejects_in(piece)[0], invert=True)


@dataclass
class _Draft:
    """The tables and contracts that are about to be written."""

    path: Path
    existing: Config | None
    location: dict[str, str]
    """The sources' `url` or `path`, as the config is to hold it."""
    whole_schema: bool
    tables: dict[str, list[str]] = field(default_factory=dict)
    contracts: dict[Path, str] = field(default_factory=dict)
    targets: set[str] = field(default_factory=set)

    def name_in_config(self, candidate: Candidate) -> str | None:
        """Return the name under which the config already reads or publishes this table."""
        typed = parse(Source, Document(candidate.source, "farout init"))
        places = {*self.location.values(), _resolved(typed.url, typed.path, Path.cwd())}
        for name, table in self.existing.tables.items() if self.existing else ():
            for own in (table.source, table.publish or table.source):
                same_part = all(
                    getattr(own, key, None) == getattr(typed, key) for key in ("table", "query", "sheet")
                )
                if same_part and places & {
                    own.url or own.path,
                    _resolved(own.url, own.path, self.path.parent),
                }:
                    return name
        return None

    def add(self, candidate: Candidate, proposal: Proposal) -> str:
        """Add a table, and return the name that it was given."""
        taken = {name.casefold() for name in (*self.tables, *(self.existing.tables if self.existing else ()))}
        names = (candidate.name if n == 1 else f"{candidate.name[:90]}_{n}" for n in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        contract = f"{'contracts/' * self.whole_schema}{name}.schema.yaml"
        self.contracts[self.path.parent / contract] = contract_text(proposal.contract)
        self.targets.add(candidate.target.partition(".")[0] if candidate.target else "clean/")
        source = self._own("source", candidate.source | self.location)
        publish: Any = f"clean/{name}.parquet"
        if candidate.target:
            publish = self._own("publish", self.location | {"table": candidate.target})
        short = source["path"] if source.keys() == {"path"} else source
        self.tables[name] = table_lines(short, proposal, contract, publish, nightly=self.whole_schema)
        if not self._starts_defaults and "treat" not in self._defaults:
            self.tables[name] += TREATMENT_ADVICE
        return name

    def save(self, *, overwrite: bool) -> str:
        """Write the files, and return a sentence that says so."""
        for path in self.contracts:
            if path.exists() and not overwrite:
                raise InputError(
                    f"{path} exists already. Move it, or pass --force to replace it and the config."
                )
        if self.existing:
            text = extended_text(self.path, self.tables)
        else:
            shared = [f"{key}: {inline(value)}" for key, value in self._defaults.items()]
            text = new_text(shared and shared + TREATMENT_ADVICE, self.tables)
        try:
            for path, content in (self.contracts | {self.path: text}).items():
                replace_text(path, content)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give --config another place.") from None
        contracts = (
            next(iter(self.contracts)) if len(self.contracts) == 1 else f"{len(self.contracts)} contracts"
        )
        told = (
            f"Added to {self.path}, and wrote {contracts}."
            if self.existing
            else f"Wrote {self.path} and {contracts}."
        )
        return told + f" A run publishes to {' and '.join(sorted(self.targets))}." * self.whole_schema

    @property
    def _starts_defaults(self) -> bool:
        return self.whole_schema and self.existing is None

    @property
    def _defaults(self) -> dict[str, Any]:
        if self._starts_defaults:
            in_database = self.targets != {"clean/"}
            return {"source": self.location} | ({"publish": self.location} if in_database else {})
        return (self.existing and self.existing.defaults) or {}

    def _own(self, block: str, keys: dict[str, Any]) -> dict[str, Any]:
        """Leave out the `url` that a table will inherit."""
        shared = self._defaults.get(block)
        inherited = isinstance(shared, dict) and "url" in keys and shared.get("url") == keys["url"]
        return {key: value for key, value in keys.items() if not (inherited and key == "url")}


def _resolved(url: str | None, path: str | None, base: Path) -> str | None:
    """Return a location in a form that is the same however it was written, if its variables are set."""
    with suppress(InputError):
        return Database.at(url, base).location if url else str((base / secrets.expand(path or "")).resolve())
    return url or path


def _as_written(source: dict[str, Any], config: Path, existing: Config | None) -> tuple[dict[str, str], str]:
    """Return a source's location for the config, and the variable that stands for its password, if any."""
    key = "url" if "url" in source else "path"
    masked = secrets.mask({key: source[key]})[key] if key == "url" else source[key]
    if masked == source[key]:
        return {key: _seen_from(config.parent, masked)}, ""
    # The config is meant for version control. A variable that holds another server's password is not reused.
    others = {table.source.url or "" for table in existing.tables.values()} if existing else set()
    for number in count(1):
        variable = PASSWORD_VARIABLE + f"_{number}" * (number > 1)
        url = masked.replace(secrets.MASK, f"${{{variable}}}")
        if url in others or not any(f"${{{variable}}}" in other for other in others):
            break
    return {key: url}, variable


def _seen_from(folder: Path, location: str) -> str:
    """Return a relative path as it is seen from the config's folder."""
    if "://" in location or location.startswith(("~", "${")) or Path(location).is_absolute():
        return location
    return location if folder == Path() else Path(os.path.relpath(location, folder.resolve())).as_posix()
