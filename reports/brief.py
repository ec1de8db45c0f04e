"""The summary of a run, for the top of the report, the terminal and Prefect's artifact."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farout.reports.content import Json
from farout.reports.next_steps import next_steps
from farout.reports.words import change, clipped, count, label, listing, percent, spoken, total
from farout.store.remote.mirror import fetch

HEADINGS = ("Column", "Method", "Extreme", "Outlier", "Changed", "Total as read", "Total treated", "Change")
VERDICTS = ("heterogeneous", "immaterial", "homogeneous", "not_assessed")
"""In the order in which a model's groups are shown."""

_HOW_TO_TREAT = (
    "To choose one, put treat: {{extreme: {0}}} in the config, or run a file with --treat extreme={0}."
)


@dataclass(frozen=True)
class Topic:
    title: str
    lines: list[str]
    alarming: bool = False


@dataclass(frozen=True)
class Brief:
    """A run's results in words. Names from the table are not escaped: each format does that."""

    manifest: Json
    regression: Sequence[Json]
    sensitivity: Json

    @classmethod
    def read(cls, folder: Path) -> Brief:
        names = ("manifest.json", "regression.json", "sensitivity.json")
        return cls(*(json.loads((fetch(folder, *names) / name).read_bytes()) for name in names))

    def cells(self, kind: str) -> int:
        """Count the cells that are `flags`, `changed`, `not_changed`, `not_assessed` or `exempt`."""
        return sum(sum(column[kind].values()) for column in self.manifest["columns"].values())

    @property
    def headline(self) -> str:
        manifest, flags = self.manifest, self.manifest["flags"]
        rows, flagged, changed = manifest["rows"], self.cells("flags"), self.cells("changed")
        text = f"Read {count(rows['source'], 'row')}"
        if manifest["group_by"]:
            text += f" in {count(manifest['groups'], 'group')} by {listing(_short(manifest['group_by']))}"
        levels = f" ({flags['extreme']:,} extreme, {count(flags['outlier'], 'outlier')})" if flagged else ""
        return (
            f"{text}. Flagged {count(flagged, 'cell')}{levels}, changed {changed:,} "
            f"and quarantined {count(rows['quarantined'], 'row')}."
        )

    @property
    def tiles(self) -> list[tuple[str, int, str]]:
        """Return the headline's counts, each with a label and a detail."""
        manifest, flags, rows = self.manifest, self.manifest["flags"], self.manifest["rows"]
        groups = f"{count(manifest['groups'], 'group')} by {listing(_short(manifest['group_by']), 2)}"
        treatments = [treatment for treatment, _, _ in self._counts("changed")]
        return [
            ("Rows read", rows["source"], groups if manifest["group_by"] else "not grouped"),
            ("Rows quarantined", rows["quarantined"], f"{rows['treated']:,} in the treated table"),
            (
                "Cells flagged",
                self.cells("flags"),
                f"{flags['extreme']:,} extreme, {count(flags['outlier'], 'outlier')}",
            ),
            (
                "Cells changed",
                self.cells("changed"),
                f"by {listing(treatments)}" if treatments else "no value differs",
            ),
        ]

    def ranked(self, most: int) -> list[str]:
        """Return the `most` columns with the most flags and changes, in the table's order."""
        columns = self.manifest["columns"]

        def weight(name: str) -> tuple[int, ...]:
            column = columns[name]
            return sum(column["changed"].values()), column["flags"]["extreme"], column["flags"]["outlier"]

        chosen = set(sorted(columns, key=weight, reverse=True)[:most])
        return [name for name in columns if name in chosen]

    def totals(self, most: int) -> list[tuple[str, ...]]:
        """Return the rows under `HEADINGS`: one for each of the `ranked` columns, and one for `impact`."""
        rows = []
        for name in self.ranked(most):
            column = self.manifest["columns"][name]
            counts = column["flags"]["extreme"], column["flags"]["outlier"], sum(column["changed"].values())
            rows.append(
                (
                    clipped(name),
                    ", ".join(column["methods"]),
                    *(f"{n:,}" for n in counts),
                    *_sums(column["total"]),
                )
            )
        if impact := self.manifest["impact"]:
            rows.append(
                (f"impact: {clipped(self.manifest['config']['impact'], 40)}", *[""] * 4, *_sums(impact))
            )
        return rows

    def omitted(self, most: int) -> str:
        more = len(self.manifest["columns"]) - most
        return f"Not shown: {count(more, 'column')} with fewer flags. See manifest.json." if more > 0 else ""

    def alerts(self, *, stored: bool = True) -> list[Topic]:
        """Return what a blocked run must say first: why, what was published, and what to do next."""
        if not (failed := [gate for gate in self.manifest["gates"] if not gate["passed"]]):
            return []
        return [
            Topic("Failed gates", [f"{gate['name']}: {gate['message']}" for gate in failed]),
            Topic("What to do", next_steps(self.manifest, stored=stored)),
        ]

    def topics(self, most: int) -> list[Topic]:
        """Return what else a reader must know, in `most` lines a topic and twice as many notices."""
        monitor = self.manifest.get("monitor") or {}
        # An error about a load must not be cut off by what the reader had to say about a file.
        notices = sorted(self.manifest.get("notices", []), key=lambda notice: not notice.startswith("Error"))
        topics = [
            Topic(
                "Verdicts", list(self._verdicts()), any(e["verdict"] == VERDICTS[0] for e in self.regression)
            ),
            Topic("Notices", notices, bool(monitor.get("errors"))),
            Topic("Scope", list(self._scope())),
            Topic("Treatment", list(self._treatment())),
            Topic("Quarantined", list(self._quarantine())),
            Topic("Not assessed", list(self._reasons("not_assessed"))),
            Topic("Exempt", list(self._reasons("exempt"))),
            Topic("Columns left out", list(self._left_out())),
        ]
        if passed := [gate["name"] for gate in self.manifest["gates"] if gate["passed"]]:
            topics.append(Topic("Gates passed", [f"{listing(passed)}."]))
        for topic in topics:
            shown = 2 * most if topic.lines is notices else most
            if (more := len(topic.lines) - shown) > 1:
                topic.lines[shown:] = [f"And {more:,} more."]
        return [topic for topic in topics if topic.lines]

    def _verdicts(self) -> Iterator[str]:
        if self.regression and (others := self.manifest["scope"].get("others")):
            yield (
                f"These cover this run's rows, and not the table's {count(others, 'other partition')}. "
                "For verdicts on the whole table, use `farout run --force`."
            )
        for formula, entries in by_model(self.regression):
            worst = entries[0]
            model = clipped(formula) + (f", split by {clipped(worst['split'], 40)}" if worst["split"] else "")
            if worst["group"] is None:
                yield f"{model}: {spoken(worst['verdict'])}. {worst['reason']}"
                yield from worst["warnings"]
            else:
                tally = Counter(entry["verdict"] for entry in entries)
                verdicts = listing([f"{n:,} {spoken(verdict)}" for verdict, n in tally.items()])
                yield (
                    f"{model}, in {count(len(entries), 'group')}: {verdicts}. "
                    f"{label(worst['group'])}: {worst['reason']}"
                )
        for model in self.sensitivity.get("models", []):
            if model.get("depends"):  # the oldest run folders lack it
                yield f"{clipped(model['formula'])}: {model['summary']}"

    def _scope(self) -> Iterator[str]:
        if self.manifest["scope"].get("partition_by") and (
            partitions := self.manifest["scope"]["partitions"]
        ):
            yield f"This run cleaned {count(len(partitions), 'partition')}: {listing(_short(partitions))}."
        if baseline := self.manifest.get("baseline"):
            yield baseline["description"]
        if applied := (self.manifest.get("reviews") or {}).get("applied"):
            yield f"{count(applied, 'review')} applied."

    def _treatment(self) -> Iterator[str]:
        columns = self.manifest["columns"]
        chosen = {name for column in columns.values() for name in column["treat"].values()} - {"keep"}
        if columns and not chosen:
            kept = (
                "the flagged values are unchanged" if self.cells("flags") else "flagged values would be kept"
            )
            kept = "only corrected cells have changed" if self.cells("changed") else kept
            suggests = any("auto" in column["methods"] for column in columns.values())
            advice = _HOW_TO_TREAT.format("suggestion" if suggests else "cap")
            # A treatment would not let a blocked run through, and must not look like the next step.
            yield f"No treatment is chosen, so {kept}." + f" {advice}" * (self.manifest["status"] == "passed")
        for treatment, cells, names in self._counts("changed"):
            yield f"{count(cells, 'cell')} of {names} changed by {treatment}."
        for reason, cells, names in self._counts("not_changed"):
            yield f"{count(cells, 'cell')} of {names} left unchanged: {reason}."

    def _quarantine(self) -> Iterator[str]:
        rows, dropped = self.manifest["rows"], self.manifest["dropped"]
        if dropped:
            yield f"{count(dropped, 'row')} ({percent(dropped / rows['source'])}) dropped by a treatment."
        for check, failed in self.manifest["contract_failures"].items():
            yield f"{count(failed, 'row')}: {clipped(check, 160)}."

    def _reasons(self, kind: str) -> Iterator[str]:
        for reason, cells, names in self._counts(kind):
            yield f"{count(cells, 'cell')} of {names}: {clipped(reason, 300)}."

    def _left_out(self) -> Iterator[str]:
        names = defaultdict[str, list[str]](list)
        for name, reason in self.manifest["left_out"].items():
            names[reason].append(name)
        for reason, columns in names.items():
            yield f"{listing(_short(columns), 8)}: {reason}."
        if names:
            yield "To assess one, name it under `columns` or with --column."

    def _counts(self, kind: str) -> Iterator[tuple[str, int, str]]:
        """Yield each treatment or reason under `kind`, with its cells and their columns. Largest first."""
        cells, names = Counter[str](), defaultdict[str, list[str]](list)
        for name, column in self.manifest["columns"].items():
            cells.update(column[kind])
            for reason in column[kind]:
                names[reason].append(name)
        for reason, n in cells.most_common():
            yield reason, n, listing(_short(names[reason]), 3)


def by_model(regression: Sequence[Json]) -> list[tuple[str, list[Json]]]:
    """Group the entries by model, the worst verdict first. A model without `by` has one."""
    models = defaultdict[tuple[Any, ...], list[Json]](list)
    for number, entry in enumerate(regression):
        by = tuple(entry["group"]) if entry["group"] else number
        models[entry["formula"], entry["split"], by].append(entry)
    return [(key[0], sorted(entries, key=_worst_first)) for key, entries in models.items()]


def _worst_first(entry: Json) -> tuple[int, int]:
    return VERDICTS.index(entry["verdict"]), -entry["fits"]["with"]["n"]


def _short(names: Sequence[str]) -> list[str]:
    return [clipped(name, 40) for name in names]


def _sums(sums: Json) -> tuple[str, str, str]:
    return total(sums["before"]), total(sums["after"]), change(sums["before"], sums["after"])
