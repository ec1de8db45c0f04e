"""What to do about a blocked run, in words."""

from __future__ import annotations

from collections.abc import Iterable
from shlex import quote

from farout.reports.content import Json
from farout.reports.words import clipped, count, listing
from farout.store.ledger import WAITS

_ADVICE = {
    "incident": "If the load is broken, fix the source.",
    "max_flagged": "A treatment does not lower the count of flags: accept the real values in `farout ui`, "
    "or fix the source.",
    "max_removed": "quarantine.parquet says why each row was removed: fix the source or the contract.",
    "max_not_assessed": "The report says why under Not assessed: fix the source or the grouping.",
    "max_not_changed": "Decide those cells in `farout ui`, or give a second treatment to fall back on.",
    "max_repeated_keys": "Take the repeated rows out of the source, or correct `key`.",
    "max_age": "Check that the source is still being loaded.",
    **dict.fromkeys(("min_rows", "max_lost"), "Check that the source is complete."),
    WAITS: "Deal with the partition that it waits for.",
}
_OTHER_GATES = "Look at the flags in `farout ui`: accept the real values, and correct the wrong ones."


def next_steps(manifest: Json, *, stored: bool) -> list[str]:
    """Say what a blocked run publishes, and how to get it through. Only a `stored` run can be approved."""
    scope = manifest["scope"]
    # The gate `held` is about earlier runs, and its message has its own advice.
    gates = [gate["name"] for gate in manifest["gates"] if not gate["passed"] and gate["name"] != "held"]
    partitions = scope["partitions"] if scope.get("partition_by") else []
    held = scope.get("held", partitions) if partitions else []
    if not manifest["config"].get("publish"):
        published = "Nothing was published, and the config has no `publish`."
    elif passed := len(partitions) - len(held):
        kept = f" It keeps what it had of {listing([clipped(name, 40) for name in held])}." if held else ""
        published = f"The target gets this run's {count(passed, 'partition')} that passed.{kept}"
    else:
        published = "Nothing was published: the target keeps what it had."
    if not gates:
        return [published]
    option = f" --partition {quote(held[0])}" if held else ""
    command = f"farout approve {quote(manifest['table'])}{option} --reviewer NAME --reason TEXT"
    approval = [f"If the rows are right as they are, approve them in `farout ui`, or with `{command}`."]
    if len(held) > 1:
        approval[0] += " Without --partition, that approves all that are held."
    return [published, advice(gates), *(approval if stored else [])]


def advice(gates: Iterable[str]) -> str:
    """Say what would let a load pass the gates with these names."""
    sentences = dict.fromkeys(_ADVICE.get(name.removesuffix("_share"), _OTHER_GATES) for name in gates)
    return " ".join([*sentences, "Then run the table again."])
