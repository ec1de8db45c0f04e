"""Match a table's config to its actual columns, with every default filled in."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from farout.engine.expressions import Expressions
from farout.engine.names import folded, match_column
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.methods.base import Method
from farout.schemas.outputs import QUARANTINE_FIELDS
from farout.schemas.sections.column import Column, Combine, Treat
from farout.schemas.table import Table
from farout.sources.measures import choose_measures, conversion_advice
from farout.sources.request import check_names
from farout.stats.types import is_numeric, is_text
from farout.treatments.base import Treatment
from farout.treatments.keep import Keep

IMPACT = "_farout_impact"
"""The name under which `impact` is read like a column."""


@dataclass(frozen=True)
class Measure:
    """A column to assess."""

    name: str
    methods: tuple[Method, ...]
    combine: Combine
    outlier: tuple[Treatment, ...]
    """The treatments to try in turn; never empty. So are `extreme` and `missing`."""
    extreme: tuple[Treatment, ...]
    missing: tuple[Treatment, ...]
    placeholders: tuple[float, ...]
    exemptions: dict[str, str]
    """The reason for each exempting expression, by its name."""

    @property
    def treatments(self) -> tuple[Treatment, ...]:
        return (*self.outlier, *self.extreme, *self.missing)


@dataclass(frozen=True)
class Detector:
    """A method with all the columns that it assesses."""

    method: Method
    columns: tuple[str, ...]
    joint: bool = False
    """A multivariate method. It takes no part in a column's vote."""


@dataclass(frozen=True)
class Plan:
    key: tuple[str, ...]
    group_by: tuple[str, ...]
    order_by: str | None
    measures: dict[str, Measure]
    detectors: tuple[Detector, ...]
    expressions: Expressions
    left_out: dict[str, str]
    """Where farout chose the columns: why each other candidate is not assessed."""
    hidden: tuple[str, ...] = ()
    """The columns whose values no page may show."""

    def check_not_hidden(self, columns: Iterable[str | None], setting: str) -> None:
        """Refuse a setting that would put a hidden column's values in the report."""
        if shown := [name for name in columns if name in self.hidden]:
            raise InputError(
                f"{shown[0]!r} is under `hidden_columns`, but `{setting}` needs it in the report. Take it "
                "out of one of them. A `derived` column, such as a hash of it, can stand in for it."
            )

    @property
    def totalled(self) -> list[str]:
        return [*self.measures, *([IMPACT] if IMPACT in self.expressions.texts else [])]


@dataclass(frozen=True)
class SettledColumns:
    """The measures that a baseline or earlier partitions decided on, for a config that names none."""

    names: list[str]
    left_out: dict[str, str]


def make_plan(table: Table, snapshot: Snapshot, settled: SettledColumns | None = None) -> Plan:
    _check_names(snapshot.schema.names, list(table.derived))
    stored = set(map(folded, [*snapshot.schema.names, *table.derived]))
    calls = [
        name for name in table.group_by if re.fullmatch(r"\w+\(.+\)", name) and folded(name) not in stored
    ]
    texts = table.derived | dict(zip(calls, calls, strict=True))
    texts |= {f"_farout_exempt_{i}": f"({e.where}\n)::boolean" for i, e in enumerate(table.exempt)}
    texts |= {IMPACT: f"({table.impact}\n)::double"} if table.impact else {}
    empty = snapshot.rows == 0  # its columns may have no types to check, and it has nothing to assess
    expressions = Expressions.bind({} if empty else texts, snapshot.schema)
    types = {
        f.name: f.type for f in [*snapshot.schema, *expressions.schema] if not f.name.startswith("_farout")
    }
    if empty:
        return Plan((), (), None, {}, (), expressions, {})

    def match(names: Sequence[str], setting: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(match_column(name, list(types), setting) for name in names))

    key, group_by = match(table.key, "key"), match(table.group_by, "group_by")
    order_by = match([table.order_by], "order_by")[0] if table.order_by else None
    _check_roles(types, group_by, order_by)
    hidden = match(table.hidden_columns, "hidden_columns")
    left_out: dict[str, str] = {}
    if settled:
        columns, left_out = dict.fromkeys(match(settled.names, "columns"), Column()), settled.left_out
    elif table.columns is None:
        taken = {*key, *group_by, *hidden, order_by or ""}
        chosen, left_out = choose_measures(snapshot, taken)
        chosen += [name for name in table.derived if is_numeric(types[name]) and name not in taken]
        columns = dict.fromkeys(chosen, Column())
    else:
        columns = {match([name], "columns")[0]: column for name, column in table.columns.items()}
    joint = [Detector(m, match(getattr(m, "columns"), "multivariate"), True) for m in table.multivariate]  # noqa: B009
    columns |= {name: Column(method=[]) for d in joint for name in d.columns if name not in columns}
    if not columns:
        reasons = "".join(f" {name}: {why}." for name, why in left_out.items())
        raise InputError(f"There is no column to assess.{reasons} Name numeric ones under `columns`.")
    exempt = [match(e.columns, "exempt") if e.columns else tuple(columns) for e in table.exempt]
    measures = {}
    for name, column in columns.items():
        if not (is_numeric(types[name]) or pa.types.is_null(types[name])):
            advice = conversion_advice(name, types[name])
            raise InputError(f"Column {name!r} holds {types[name]}, not numbers. Leave it out, or {advice}.")
        reasons_ = {f"_farout_exempt_{i}": e.reason for i, e in enumerate(table.exempt) if name in exempt[i]}
        measures[name] = _measure(name, column, table, reasons_, name in key)
    plan = Plan(
        key, group_by, order_by, measures, (*_detectors(measures), *joint), expressions, left_out, hidden
    )
    plan.check_not_hidden(measures, "columns")
    plan.check_not_hidden(group_by, "group_by")
    plan.check_not_hidden([order_by], "order_by")
    plan.check_not_hidden(
        match([table.partition_by.column] if table.partition_by else [], "partition_by"), "partition_by"
    )
    return plan


def _measure(name: str, column: Column, table: Table, exemptions: dict[str, str], is_key: bool) -> Measure:
    methods = tuple(table.method if column.method is None else column.method)
    treatments: dict[str, tuple[Treatment, ...]] = {}
    fixed = "is derived, so never written" if name in table.derived else "is the key" if is_key else None
    for level in Treat.model_fields:
        stated = column.treat.at(level)
        if fixed and (replacing := [t.name for t in stated if t.replaces]):
            raise InputError(f"Column {name!r} {fixed}, and cannot take `{replacing[0]}`. Use keep or drop.")
        listed = stated or table.treat.at(level)
        treatments[level] = tuple(t for t in listed if not (fixed and t.replaces)) or (Keep(),)
    chosen: list[Method | Treatment] = [*methods, *(t for listed in treatments.values() for t in listed)]
    for needy in chosen:
        if needy.ordered and not table.order_by:
            raise InputError(f"`{needy.name}` needs ordered data. Set `order_by` to the column of times.")
    combine = column.combine or table.combine
    return Measure(
        name, methods, combine, **treatments, placeholders=tuple(column.missing), exemptions=exemptions
    )


def _detectors(measures: dict[str, Measure]) -> list[Detector]:
    """Return one detector for each distinct method and settings."""
    distinct: list[Method] = []
    for measure in measures.values():
        distinct += [m for i, m in enumerate(measure.methods) if m not in [*distinct, *measure.methods[:i]]]
    return [Detector(m, tuple(name for name in measures if m in measures[name].methods)) for m in distinct]


def _check_names(source: list[str], derived: list[str]) -> None:
    check_names(source, "The table")
    for name in source:
        if name in QUARANTINE_FIELDS.names or name.startswith("_farout"):
            raise InputError(f"The column name {name!r} is one that farout's outputs use. Rename the column.")
    for name in derived:
        if name.casefold() in map(str.casefold, source):
            raise InputError(f"`derived` names {name!r}, which the table has already. Choose another name.")


def _check_roles(types: dict[str, pa.DataType], group_by: Sequence[str], order_by: str | None) -> None:
    for name in group_by:
        if pa.types.is_nested(types[name]) or pa.types.is_interval(types[name]):
            raise InputError(f"Cannot group by {name!r}, which holds {types[name]}. Derive a plain column.")
    if order_by and not (is_numeric(types[order_by]) or pa.types.is_temporal(types[order_by])):
        kind = "text" if is_text(types[order_by]) else types[order_by]
        raise InputError(
            f"`order_by` needs times or numbers, but {order_by!r} holds {kind}. "
            "Convert it under `derived`, with strptime for example."
        )
