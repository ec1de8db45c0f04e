"""The report's section on the models."""

from __future__ import annotations

from collections.abc import Sequence

from farout.reports.brief import by_model
from farout.reports.content import Content, Entry, Json, Listing
from farout.reports.sections.listings import figure
from farout.reports.words import (
    NOTHING,
    chart_label,
    clipped,
    count,
    label,
    listing,
    number,
    p_value,
    percent,
    spoken,
)

FITS = ("with", "without", "treated")
_MODELS, _FEATURED_GROUPS, _LISTED_GROUPS, _TERMS, _DRAWN_TERMS = 12, 3, 50, 30, 5


def featured(regression: Sequence[Json]) -> dict[int, Json]:
    """Return the entries that are shown in full, by position: each model's few worst."""
    chosen = {
        id(entry) for _, entries in by_model(regression)[:_MODELS] for entry in entries[:_FEATURED_GROUPS]
    }
    return {position: entry for position, entry in enumerate(regression) if id(entry) in chosen}


def comparisons(content: Content) -> list[Json]:
    points = {id(content.regression[position]): plots for position, plots in content.scatters.items()}
    models = by_model(content.regression)
    return [
        {
            "formula": formula,
            "split": entries[0]["split"],
            "groups": entries[0]["group"] and _groups(entries),
            "entries": [_entry(entry, points.get(id(entry), [])) for entry in entries[:_FEATURED_GROUPS]],
            "more": len(models) - _MODELS if position == _MODELS else 0,
        }
        for position, (formula, entries) in enumerate(models[:_MODELS], 1)
    ]


def _entry(entry: Json, scatters: list[Json]) -> Json:
    fits, picked = entry["fits"], "split" if entry["split"] else "flagged"
    names = {"without": f"Without {picked} rows", "with": "With them", "treated": "Treated"}
    # An untreated table's fit is the first one over again.
    if _estimates(fits["treated"]) == _estimates(fits["with"]):
        del names["treated"]
    ranked = sorted(
        range(len(entry["shifts"])), key=lambda term: _weight(entry["shifts"][term]), reverse=True
    )
    rows = [_term(entry, term, list(names)) for term in sorted(ranked[:_TERMS])]
    rows.append(["Rows", *(f"{fits[name]['n']:,}" for name in names), "", "", ""])
    rows.append([_marked("R²", entry, None), *(number(fits[name]["r2"], 3) for name in names), "", "", ""])
    drawn = [_interval(entry, term, list(names)) for term in sorted(ranked[:_DRAWN_TERMS])]
    legend = {name: f"{name} {picked} rows" if name != "treated" else name for name in FITS if name in names}
    return entry | {
        "label": entry["group"] and label(entry["group"]),
        "headings": ["Term", *names.values(), "Shift with them", "Plain std. error", "Shift in those"],
        "table": ranked and rows,
        "notes": _notes(entry, len(ranked) - _TERMS),
        "intervals": {"terms": [term for term in drawn if term["fits"]], "names": legend},
        "scatters": [
            points
            | {axis: chart_label(points[axis]) for axis in ("x_label", "y_label")}
            | {"lines": {name: plot["lines"][name] for name in names}, "names": legend, "picked": picked}
            | {"caption": _scatter_caption(entry, len(points["x"]))}
            for plot, points in zip(entry["plots"], scatters, strict=False)
            if points["x"]
        ],
        "influential": [
            [
                str(row["row"]),
                "yes" if row["flagged"] else "no",
                *(number(row[name], 3) for name in ("cooks_distance", "leverage", "residual")),
            ]
            for row in entry["influential"]
        ],
        "picked": "In the split" if entry["split"] else "Flagged",
    }


def _scatter_caption(entry: Json, points: int) -> str:
    whole = entry["fits"]["with"]
    rows = f"{points:,} of {whole['n']:,} rows, the worst included." if points < whole["n"] else "Every row."
    return rows + (" The lines hold the other terms at their means." if len(entry["shifts"]) > 2 else "")


def _estimates(fit: Json) -> list[str]:
    return [str(fit["n"]), *(number(coefficient["estimate"], 9) for coefficient in fit["coefficients"])]


def _weight(shift: Json) -> tuple[bool, bool, float]:
    return shift["term"] != "Intercept", shift["material"], abs(shift["standard_errors"] or 0)


def _term(entry: Json, term: int, fits: list[str]) -> list[str]:
    def estimate(coefficient: Json) -> str:
        if coefficient["estimate"] is None:
            return "not estimable"
        return number(coefficient["estimate"]) + (
            "" if coefficient["se_hc3"] is None else f" ± {number(coefficient['se_hc3'], 2)}"
        )

    shift = entry["shifts"][term]
    return [
        _marked(clipped(shift["term"], 50), entry, shift["term"]),
        *(estimate(entry["fits"][name]["coefficients"][term]) for name in fits),
        NOTHING if shift["percent"] is None else percent(shift["percent"] / 100, "+"),
        number(entry["fits"]["without"]["coefficients"][term]["se"], 2),
        number(shift["standard_errors"], 2),
    ]


def _marked(text: str, entry: Json, term: str | None) -> str:
    """Add to a row's heading what the flagged rows change in it materially. R² has no `term`."""
    kinds = [change["kind"] for change in entry.get("changes", []) if change["term"] == term]
    return (
        f"{text} \N{BLACK LEFT-POINTING TRIANGLE} {listing(kinds)} change{'s' * (len(kinds) == 1)}"
        if kinds
        else text
    )


def _interval(entry: Json, term: int, fits: list[str]) -> Json:
    by_fit = {name: entry["fits"][name]["coefficients"][term] for name in fits}
    return {
        "term": chart_label(entry["shifts"][term]["term"]),
        "fits": {
            name: [c["estimate"], *c["ci_hc3"]] for name, c in by_fit.items() if c["estimate"] is not None
        },
    }


def _notes(entry: Json, omitted: int) -> list[str]:
    chow, notes = (
        entry["chow"],
        ["After ± is the HC3 standard error. The plain (classical) one is that of the fit without the rows."],
    )
    if chow["form"]:
        notes.append(
            f"Chow test ({chow['form']}): F({chow['df'][0]:,}, {chow['df'][1]:,}) = {number(chow['f'])}; "
            f"textbook p {p_value(chow['p'])}; adjusted for how the rows were chosen and for unequal "
            f"variance, p {p_value(chow['p_adjusted'])}. "
            "The verdict rests on the adjusted p, and on changes in a coefficient, R², or a classical "
            "interval or significance."
        )
    if unusable := entry["rows"]["unusable"]:
        notes.append(f"{count(unusable, 'row')} without a usable value for every term entered no fit.")
    if omitted > 0:
        notes.append(f"Not shown: {count(omitted, 'term')} that moved less. See regression.json.")
    remarks = (c["note"] for name in FITS for c in entry["fits"][name]["coefficients"] if c["note"])
    return notes + [f"{note[0].upper()}{note[1:]}." for note in dict.fromkeys(remarks)]


def _groups(entries: list[Json]) -> Listing:
    rows = [
        [
            Entry(label(entry["group"])),
            *(figure(f"{n:,}", n) for n in (entry["fits"]["with"]["n"], entry["rows"]["flagged"])),
            figure(p_value(p := entry["chow"]["p_adjusted"]).removeprefix("= "), p),
            Entry(spoken(entry["verdict"]), "whole"),
            Entry(clipped(entry["reason"], 400), "prose"),
        ]
        for entry in entries[:_LISTED_GROUPS]
    ]
    which = f"The {len(rows)} worst of {len(entries):,} groups" if len(entries) > len(rows) else "Every group"
    headings = [(clipped(" / ".join(entries[0]["group"]), 30), ""), ("Rows", "n")]
    headings += [("In the split" if entries[0]["split"] else "Flagged", "n"), ("Adjusted p", "n")]
    caption = f"{which}. The first {_FEATURED_GROUPS} follow in full." if len(rows) > _FEATURED_GROUPS else ""
    return Listing(caption, [*headings, ("Verdict", ""), ("Reason", "prose")], rows)
