"""What to do about a blocked run, in words."""

from __future__ import annotations

from collections.abc import Iterable

from farout.reports.content import Json

_ADVICE = {
    "max_flagged": "A treatment does not lower the count of flags. Accept the real values in `farout ui`, "
    "or fix the source.",
    "max_removed": "quarantine.parquet says why each row was removed. Fix the source or the contract.",
    "max_not_assessed": "The report's section Not assessed gives the reasons.",
    "max_not_changed": "Decide those cells in `farout ui`, or give a second treatment to fall back on.",
    "min_rows": "Check that the source is complete.",
    "max_age": "Check that the source is still being loaded.",
}
_OTHER_GATES = "Look at the flags in `farout ui`: accept the real values, and correct the wrong ones."


def next_steps(manifest: Json) -> list[str]:
    """Say whether a blocked run published anything, and how to get past its gates."""
    published = (
        "Nothing was published: the target keeps what it had."
        if manifest["config"].get("publish")
        else "Nothing was published, and the config has no `publish`."
    )
    return [published, advice(gate["name"] for gate in manifest["gates"] if not gate["passed"])]


def advice(gates: Iterable[str]) -> str:
    """Say what would let a load pass the gates with these names."""
    sentences = dict.fromkeys(_ADVICE.get(name.removesuffix("_share"), _OTHER_GATES) for name in gates)
    return " ".join(
        [*sentences, "Then run the table again. If a limit is too strict, change it under `gates`."]
    )
