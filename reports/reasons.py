"""Why a cell was flagged, and what became of it, in words. A flag is a row of flagged.parquet."""

import math
import re

from farout.reports.content import Json
from farout.reports.words import cell, clipped, distinct, listing, number

CAUSES = {
    "natural": "a real but rare value",
    "decimal_slip": "a slipped decimal point",
    "unit": "a mix-up of units",
    "sign": "a wrong sign",
    "placeholder": "a placeholder",
    "other_group": "a value from another group",
    "inconsistent": "a mismatch with the rest of the row",
    "stuck": "a stuck reading",
    "spike": "a spike in its series",
    "shift": "a shifted stretch of its series",
    "identity": "an error that breaks an exact relation between columns",
    "swapped": "a swap with another column",
}
"""Each follows the word "likely": a cause is an inference, never a finding of fact."""

_BY_METHOD = {"flatline": "The same value repeats for too long.", "review": "A review says that it is wrong."}


def shown_evidence(text: str | None, manifest: Json) -> str | None:
    """Return a method's evidence, unless it names a hidden column: then it may quote that column's value."""
    hidden = (rf"(?<!\w){re.escape(name)}(?!\w)" for name in manifest.get("hidden_columns", ()))
    return None if text and any(re.search(pattern, text) for pattern in hidden) else text


def evidence(flag: Json, manifest: Json) -> str:
    """Return the method's evidence if it gives any, and else what the flag's bounds say."""
    if stored := shown_evidence(flag.get("evidence"), manifest):
        starts_with_name = stored.startswith(tuple(f"{name} " for name in manifest["columns"]))
        return (stored if starts_with_name else stored[0].upper() + stored[1:]).removesuffix(".") + "."
    value, lower, upper = flag["value"], flag["lower"], flag["upper"]
    if math.isinf(value):
        return "Not a finite number."
    bounds = [bound for bound in (lower, upper) if bound is not None and math.isfinite(bound)]
    if together := _judged_together(flag, manifest):
        names = listing([clipped(name, 30) for name in together], 3)
        return f"The row is unusual in {names} taken together, and most of all in this column."
    above, below = upper is not None and value > upper, lower is not None and value < lower
    if not (above or below) or flag["method"] == "review":
        return _BY_METHOD.get(flag["method"], f"Judged unlikely by {flag['method']}.")
    span = " to ".join(distinct(bound, value, *bounds) for bound in bounds)
    side = "Above" if above else "Below"
    return f"{side} the expected range, {span}." if len(bounds) == 2 else f"{side} the limit of {span}."


def likely_cause(cause: str) -> str:
    return f"Likely {CAUSES[cause]}." if cause in CAUSES else ""


def reason(flag: Json, manifest: Json) -> str:
    """Return the evidence and the likely cause."""
    cause = "" if flag["method"] == "review" else likely_cause(flag["cause"])
    return f"{evidence(flag, manifest)} {cause}".strip()


def probable_value(flag: Json) -> str:
    """Return the suggestion in full, or else roughly what the method expected."""
    if flag["suggestion"] is not None:
        return cell(flag["suggestion"])
    return "" if flag["expected"] is None else f"about {number(flag['expected'])}"


def outcome(treatment: str, new: float | None) -> str:
    """Say what became of a cell. `treatment` is empty if it was not changed."""
    if treatment == "drop":
        return "row dropped"
    if new is None:
        return "blanked" if treatment else "kept"
    return f"{treatment} \N{RIGHTWARDS ARROW} {cell(new)}"


def _judged_together(flag: Json, manifest: Json) -> list[str]:
    """Return the columns of the multivariate method that raised the flag, if one did."""
    for method in manifest["config"]["multivariate"]:
        columns = method.get("columns") or []
        if method["name"] == flag["method"] and flag["column"].casefold() in map(str.casefold, columns):
            return list(columns)
    return []
