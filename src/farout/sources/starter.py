"""Write a starter config and its contract, for `farout init`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import yaml

from farout import secrets
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.schemas.config import table_name
from farout.schemas.documents import DEFAULT_OUTPUT, Document
from farout.schemas.loading import parse
from farout.schemas.source import Source, names_a_database
from farout.sources.connection import Database, name_parts
from farout.sources.databases.catalog import only_table
from farout.sources.extract import extract
from farout.sources.proposal import Proposal, propose

PASSWORD_VARIABLE = "FAROUT_DB_PASSWORD"


def write_starter(location: str, settings: dict[str, Any], config: Path, *, overwrite: bool) -> list[str]:
    """Look at the source, write the two files, and give the lines to print."""
    is_database = names_a_database(secrets.expand(location)) or settings.keys() & {"table", "query", "driver"}
    place = "url" if is_database else "path"
    if is_database and not settings.keys() & {"table", "query"}:
        settings = settings | {"table": only_table(Database.at(location, Path.cwd(), settings.get("driver")))}
    source = parse(Source, Document({place: location} | settings, "farout init"))
    name = table_name(name_parts(source.table)[-1] if source.table else "query" if source.query else location)
    contract = config.with_name(f"{name}.schema.yaml")
    for path in (config, contract):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists already. Pass --force to replace it, or --config for another.")
    work = Workspace()
    snapshot = extract(source, Path.cwd(), (), work)
    if not snapshot.rows:
        raise InputError("The source has no rows to look at. Run `farout init` once it has some.")
    proposal = propose(snapshot, work)
    if not proposal.measures:
        reasons = "".join(f" {column}: {why}." for column, why in proposal.left_out.items())
        raise InputError(f"The source has no column of numbers to assess.{reasons} Check `source`.")
    # The config is meant for version control, so a password is left to the environment.
    masked = secrets.mask({"url": location})["url"] if is_database else location
    written = _seen_from(config.parent, masked.replace(secrets.MASK, f"${{{PASSWORD_VARIABLE}}}"))
    config.parent.mkdir(parents=True, exist_ok=True)
    contract.write_text(_contract_text(proposal.contract), encoding="utf-8")
    setting = {place: written} | settings if settings else written
    config.write_text(_config_text(name, setting, contract.name, proposal), encoding="utf-8")
    run = "farout run" + ("" if config == Path("farout.yaml") else f" {config}")
    password = [f"The password is not in it: set {PASSWORD_VARIABLE}."] if masked != location else []
    return [
        f"Wrote {config} and {contract} from {snapshot.rows:,} rows.",
        *password,
        f"Read them, then: {run}",
    ]


def _seen_from(folder: Path, location: str) -> str:
    """A relative path, as seen from the config's folder."""
    if "://" in location or location.startswith(("~", "${")) or Path(location).is_absolute():
        return location
    return location if folder == Path() else Path(os.path.relpath(location, folder.resolve())).as_posix()


def _config_text(name: str, source: Any, contract: str, proposal: Proposal) -> str:
    def entry(key: str, value: Any, comment: str) -> list[str]:
        return [f"# {comment}", f"{key}: {_inline(value)}" if value else f"# {key}: []"]

    no_groups = "No column sets the measures clearly apart. Name one to give each group its own fences."
    lines = [
        f"source: {_inline(source)}",
        *entry("key", proposal.key, "Names a row across runs." if proposal.key else "No id is unique."),
        *entry(
            "group_by",
            proposal.group_by,
            "Each group gets its own fences. The measures differ most by this."
            if proposal.group_by
            else no_groups,
        ),
        *([f"# order_by: {_inline(proposal.order_by)}  # for a time series"] if proposal.order_by else []),
        *entry("columns", proposal.measures, "The measures to assess."),
        *(f"#   not {_inline(column)}: {why}" for column, why in proposal.left_out.items()),
        *entry("contract", contract, "A row that breaks it is quarantined."),
        "# Values are only flagged. Read the report, then choose what to do with the likely mistakes:",
        "# treat: {extreme: suggestion}           # put in the likely true value, where there is one",
        "# treat: {extreme: [suggestion, blank]}  # and blank the others",
    ]
    body = "".join(f"    {line}\n" for line in lines)
    return f"output: {DEFAULT_OUTPUT}\ntables:\n  {_inline(name)}:\n{body}"


def _contract_text(contract: dict[str, Any]) -> str:
    lines = ["# A Pandera schema of what held for every row. Loosen what was only chance.", "columns:"]
    lines += [f"  {_inline(name)}: {_inline(column)}" for name, column in contract["columns"].items()]
    lines += [f"unique: {_inline(contract['unique'])}"] if "unique" in contract else []
    return "\n".join(lines) + "\n"


class _OneLine(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if data.isprintable() else '"')


_OneLine.add_representer(str, _OneLine.represent_str)


def _inline(value: Any) -> str:
    """YAML on one line, so that a name with a line break cannot escape from a comment."""
    text = yaml.dump(
        [value], Dumper=_OneLine, default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 30
    )
    return text.strip()[1:-1]
