"""The report's section on one column: its charts, and its profile before and after."""

from __future__ import annotations

from dataclasses import dataclass

from farout.reports.content import FIVE_NUMBERS, Content, Json
from farout.reports.reasons import CAUSES
from farout.reports.words import chart_label, count, listing, number

VERSIONS = {"with": "As read", "without": "Unflagged", "treated": "Treated"}
_STATISTICS = {"count": "Values", "missing": "Missing", "mean": "Mean", "sd": "Std. deviation"}
_STATISTICS |= {"skewness": "Skewness", "min": "Minimum", "q1": "Lower quartile", "median": "Median"}
_STATISTICS |= {"q3": "Upper quartile", "max": "Maximum"}
_FENCES = ("lower", "upper", "extreme_lower", "extreme_upper")
_FITS = {"normal": "normal", "lognormal": "log-normal"}


@dataclass(frozen=True)
class Section:
    name: str
    flags: dict[str, int]
    remarks: list[str]
    histogram: Json | None
    boxes: Json | None
    boxes_caption: str
    timelines: list[Json]
    profile: list[list[str]]


def section(content: Content, name: str) -> Section:
    profile, counts = content.profile[name], content.manifest["columns"][name]
    grouped, boxes = bool(content.manifest["group_by"]), content.boxes[name]
    fences = {bound: (profile["pooled"] if grouped else boxes[0]).get(bound) for bound in _FENCES}
    axis = {"name": chart_label(name), "fences": fences, "grouped": grouped}
    histogram = box_plot = None
    if (bins := profile["histogram"]) and None not in bins["edges"]:
        axis["bulk"] = [bins["edges"][0], bins["edges"][-1]]
        box_plot = axis | {"boxes": _rows(boxes, profile["with"] | fences if grouped else None)}
        if profile["with"]["min"] != profile["with"]["max"]:
            histogram = axis | {key: bins[key] for key in ("counts", "below", "above")}
            histogram |= {key: profile[key] for key in _FITS}
    timelines = [
        plot
        | {
            "name": axis["name"],
            "order_by": chart_label(plot["order_by"]),
            "caption": _timeline_caption(plot),
        }
        for plot in content.timelines.get(name, [])
    ]
    statistics = [
        [label, *(number(profile[version][key], _digits(profile, key)) for version in VERSIONS)]
        for key, label in _STATISTICS.items()
    ]
    remarks, caption = _remarks(profile, counts, grouped), _boxes_caption(boxes, content.manifest["groups"])
    return Section(name, counts["flags"], remarks, histogram, box_plot, caption, timelines, statistics)


def _rows(boxes: list[Json], pooled: Json | None) -> list[Json]:
    """Return a box plot's rows: the whole table if it has groups, and then the groups by their medians."""
    drawn = sorted((box for box in boxes if box.get("median") is not None), key=lambda box: -box["median"])
    drawn = [
        {key: value for key, value in box.items() if value is not False and value is not None}
        for box in drawn
    ]
    if pooled is None:
        return [box | {"label": "All rows"} for box in drawn]
    whole = {key: pooled[key] for key in (*FIVE_NUMBERS, *_FENCES)}
    return [whole | {"label": "All rows, pooled", "n": pooled["count"], "pooled": True}, *drawn]


def _boxes_caption(boxes: list[Json], groups: int) -> str:
    offered, boxes = len(boxes), [box for box in boxes if not box["spare"]]
    sentences = [
        groups > len(boxes)
        and f"The {len(boxes)} of {groups:,} groups with the most extremes, then outliers.",
        groups > offered > len(boxes) and f"The menu has the next {offered - len(boxes):,}.",
        "A whisker ends at the inner fence, or at the last value if that comes first.",
        any(box["thinned"] for box in boxes) and "Crowded flags are thinned.",
        any(map(_flagged_inside, boxes)) and "A flag between the fences is judged by more than its group.",
        any(box.get("sampled") for box in boxes) and "The quartiles of large groups come from a sample.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _flagged_inside(box: Json) -> bool:
    low, high = box.get("lower"), box.get("upper")
    values = (value for points in box["points"] for value in points if value is not None)
    return low is not None and high is not None and any(low < value < high for value in values)


def _timeline_caption(plot: Json) -> str:
    rows = count(plot["rows"], "row") + (f" of {plot['label']}" if plot["label"] else "")
    drawn = f"{len(plot['x']):,} of the" if plot["sampled"] else "The"
    worst = ", and the worst are drawn" * bool(plot["sampled"] and plot["flags"])
    return f"{drawn} {rows}. They have {count(plot['flags'], 'flag')}{worst}."


def _digits(profile: Json, statistic: str) -> int:
    """Return how many digits to show. Values far from zero, such as latitudes, need more."""
    centre, spread = profile["without"]["median"], profile["without"]["sd"]
    if statistic in ("sd", "skewness") or not (centre and spread):
        return 4
    return next((digits for digits in range(4, 12) if abs(centre) < spread * 10 ** (digits - 2.5)), 12)


def _remarks(profile: Json, counts: Json, grouped: bool) -> list[str]:
    remarks, flags = [], sum(counts["flags"].values())
    if grouped and (pooled := profile["pooled"])["flags"] not in (None, flags):
        remarks.append(
            f"One pair of {pooled['method']} fences for the whole table would flag "
            f"{count(pooled['flags'], 'cell')}; this run flagged {flags:,}."
        )
    if flags and (chance := profile["flags_by_chance"]) and chance >= 1:
        remarks.append(f"Clean normal data of this size would give about {count(round(chance), 'flag')}.")
    causes = sorted(((n, cause) for cause, n in counts["causes"].items() if cause in CAUSES), reverse=True)
    if causes:
        named = [f"{CAUSES[cause]} ({count(n, 'cell')})" for n, cause in causes]
        remarks.append(f"Likely causes: {listing(named, len(CAUSES))}.")
    if profile["normal"] and profile["lognormal"]:
        remarks.append(f"The {_FITS[profile['better_fit']]} curve fits better.")
    return remarks
