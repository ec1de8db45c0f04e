"""Learn the model of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from farout.methods.auto.classifier import ensemble
from farout.methods.auto.column.categories import Pairs, category_columns, paired_rows
from farout.methods.auto.column.scale import LINEAR, Scale
from farout.methods.auto.column.traits import Traits, traits_of
from farout.methods.auto.decision import errors
from farout.methods.auto.decision.blame import find_doubts
from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.fences import fences_of
from farout.methods.auto.helper_columns import helper_columns, numeric_columns
from farout.methods.auto.model import ColumnModel, Model
from farout.methods.auto.predictors import group
from farout.methods.auto.predictors.base import Predictor
from farout.methods.auto.predictors.neighbours import Neighbours
from farout.methods.auto.predictors.registry import LEARNERS
from farout.methods.auto.predictors.sample import Sample
from farout.methods.auto.rows import Rows, written_values
from farout.methods.auto.series.search import search
from farout.methods.auto.shared.base import SharedError
from farout.methods.auto.shared.codes import find_codes
from farout.methods.auto.shared.group_unit import find_group_units
from farout.methods.auto.shared.other_unit import find_other_units
from farout.methods.auto.shared.populations import Populations
from farout.methods.auto.shared.runs import Burst, Run, Stuck
from farout.methods.base import FitData
from farout.methods.batch import Batch
from farout.methods.group_fences import Fences
from farout.stats.arrays import Floats
from farout.stats.floats import as_time
from farout.stats.precision import decimals

_SAMPLE_CELLS, _SAMPLE_ROWS = 150_000, (4_000, 30_000)
_SHARPNESS_ROWS = 1000
_FAR = 4
"""Nothing is learnt from a cell that is unusual, and more spreads than this from its group."""


@np.errstate(all="ignore")
def fit(data: FitData, assessed: Sequence[str]) -> tuple[Model, dict[str, Fences]]:
    """The model, and the fences of each assessed column."""
    batch, names, pairs = _drawn(data, assessed)
    columns, statistics = _by_themselves(data, batch, names, pairs)
    fewest = group.fewest_values(data)
    fences = {name: fences_of(columns[j], statistics[j], fewest) for j, name in enumerate(assessed)}
    model = with_series(Model(columns, len(assessed), ensemble.trained()), data, learning=True)
    return _calibrated(_with_relations(model, data, batch, pairs), batch), fences


def _drawn(data: FitData, assessed: Sequence[str]) -> tuple[Batch, list[str], list[Pairs]]:
    """A sample, the columns to model, and the sample's pairs of rows in each category."""
    measures = list(dict.fromkeys([*assessed, *data.measures]))
    group_by, others = data.group_keys.column_names, [name for name in data.others if name not in measures]
    categories, numbers = category_columns(data.schema, others), numeric_columns(data.schema, others)
    size = int(np.clip(_SAMPLE_CELLS // len(measures), *_SAMPLE_ROWS))
    batch = data.sample([*measures, *numbers, *categories, *group_by, *filter(None, [data.order_by])], size)
    names = measures + helper_columns(batch, assessed, [name for name in numbers if name != data.order_by])
    categories = [name for name in categories if name not in names]
    return (
        batch,
        names,
        paired_rows(batch.table, categories, group_by, int(data.group_sizes.sum()), data.seed),
    )


def _by_themselves(
    data: FitData, batch: Batch, names: Sequence[str], pairs: Sequence[Pairs]
) -> tuple[tuple[ColumnModel, ...], list[group.GroupStatistics]]:
    """Each column's codes, traits and group predictor; and the statistics of its groups."""
    written, measures = [written_values(batch, name) for name in names], set(data.measures)
    places = [data.decimals(n) if n in measures else decimals(x) for n, x in zip(names, written, strict=True)]
    steps = np.array([0.0 if known is None else 10.0**-known for known in places])
    shared, traits = _shared_and_traits(data, batch, written, steps, pairs)
    statistics = group.group_statistics(data, dict(zip(names, traits, strict=True)))
    rows = Rows.of(batch, names, traits)
    values = [np.where(each.is_set_aside(written[j]), np.nan, rows.value(j)) for j, each in enumerate(traits)]
    rows = replace(rows, all_values=values)
    groups = [group.learn(j, each, statistics[j], rows) for j, each in enumerate(traits)]
    columns = tuple(
        ColumnModel(
            name, traits[j], groups[j], (), shared[j], statistics[j].cancellations, errors.PRIOR_RATES
        )
        for j, name in enumerate(names)
    )
    return columns, statistics


def _shared_and_traits(
    data: FitData, batch: Batch, written: Sequence[Floats], steps: Floats, pairs: Sequence[Pairs]
) -> tuple[list[tuple[SharedError, ...]], list[Traits]]:
    """Each column's codes and cells in another unit; and its traits without those."""
    populations = Populations(batch.group, pairs)
    codes = find_codes(written, steps, batch.group, populations)
    coded = [tuple(code.value for code in found) for found in codes]
    rest = [np.where(np.isin(x, found), np.nan, x) for x, found in zip(written, coded, strict=True)]
    times = None if data.order_by is None else as_time(batch.table[data.order_by])
    units = find_other_units(rest, steps, populations, batch.group, times)
    shared: list[tuple[SharedError, ...]] = [tuple(found) for found in codes]
    for j, unit in units.items():
        rest[j], shared[j] = np.where(unit.holds(rest[j]), np.nan, rest[j]), (*shared[j], unit)
    return shared, [
        replace(each, codes=coded[j], other_unit=(units[j].least, units[j].most) if j in units else None)
        for j, each in enumerate(traits_of(rest, steps.tolist()))
    ]


def _with_relations(model: Model, data: FitData, batch: Batch, pairs: Sequence[Pairs]) -> Model:
    """The model with the predictors that read other columns, and with groups that are in another unit."""
    rows, columns = _without_far_cells(model, model.rows(batch, every=True)), list(model.columns)
    sample = Sample(
        data, rows, [c.traits for c in columns], [c.group for c in columns], pairs, model.assessed
    )
    learnt: list[list[Predictor]] = [list(column.others) for column in columns]
    for learn in LEARNERS.values():
        for predictor in learn(sample):
            learnt[predictor.column].append(predictor)
    thin = rows.take(np.arange(0, len(rows), 1 + len(rows) // _SHARPNESS_ROWS))
    for j, found in enumerate(learnt):
        found.sort(key=lambda each: (not each.exact, _usual_scatter(each, thin)))
        columns[j] = replace(columns[j], others=tuple(found))
    for error in find_group_units(sample):
        columns[error.column] = replace(columns[error.column], shared=(*columns[error.column].shared, error))
    return replace(model, columns=tuple(columns))


@np.errstate(all="ignore")
def with_series(model: Model, data: FitData, *, learning: bool = False) -> Model:
    """The model with the cells of `data` that break their series. Unless `learning`, its densities stay."""
    if data.order_by is None:
        return model
    assessed = model.columns[: model.assessed]
    found = search(data, {column.name: (column.traits, _series_scale(column)) for column in assessed})
    dated, columns = pa.types.is_temporal(data.schema.field(data.order_by).type), list(model.columns)
    for j, column in enumerate(assessed):
        mine = found[column.name]
        others = [
            each.with_breaks(mine) if isinstance(each, Neighbours) else each.listing(data)
            for each in column.others
        ]
        if learning and (new := Neighbours.of(j, _series_scale(column), mine, data.order_by, dated)):
            others.append(new)
        # A cell goes to the first error that covers it.
        shared = [Stuck(j, mine.stuck, dated)] if len(mine.stuck.row) else list[SharedError]()
        shared += [error for error in column.shared if not isinstance(error, Run)]
        shared += [Burst(j, mine.bursts, dated)] if len(mine.bursts.row) else []
        columns[j] = replace(column, others=tuple(others), shared=tuple(shared))
    return replace(model, columns=tuple(columns))


def _series_scale(column: ColumnModel) -> Scale:
    return LINEAR if column.traits.signed or column.traits.cut is not None else column.group.scale


def _without_far_cells(model: Model, rows: Rows) -> Rows:
    far = [c.group.screen(rows)[0] & (np.abs(c.group.residuals(rows)) > _FAR) for c in model.columns]
    return replace(rows, hidden=np.array(far))


def _usual_scatter(predictor: Predictor, rows: Rows) -> float:
    """The mean logarithm of its spread in the column's units. One that never speaks comes first."""
    logs = np.log(predictor.predict(rows)[1] / predictor.scale.slope(rows.value(predictor.column)))
    return float(logs[np.isfinite(logs)].mean()) if np.isfinite(logs).any() else -np.inf


def _strictest(cells: Cells) -> Forecast:
    """The sharpest forecast, or that of a broken series: a wrong row may well agree with itself."""
    sharpest, series = Forecast.of(cells), Forecast.of_signal(cells, Neighbours.signal)
    return series.where(sharpest.exact & series.is_unusual(cells.values), sharpest)


def _calibrated(model: Model, batch: Batch) -> Model:
    """The model with the sample's densities and error rates, once its blamed cells are hidden."""
    doubts, columns = find_doubts(model, model.rows(batch)), list(model.columns)
    for j in model.used:
        others = tuple(each.calibrated(doubts.rows) if each.inputs else each for each in columns[j].others)
        columns[j] = replace(columns[j], others=others)
    model = replace(model, columns=tuple(columns))
    vouched = doubts.cells.by_column(lambda column, rows: column.group.vouches(rows))
    doubted = replace(doubts.cells, model=model).take(vouched == 0)
    found = [
        (cells.column, errors.Likelihoods.under(cells, _strictest(cells))) for _, cells in doubted.chunks()
    ]
    counts = np.array([np.count_nonzero(~np.isnan(values)) for values in doubts.rows.all_values], float)
    rates = errors.learnt_rates(model, found, counts).T
    return replace(model, columns=tuple(replace(c, rates=r) for c, r in zip(columns, rates, strict=True)))
