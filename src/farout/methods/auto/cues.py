"""What a second opinion on a doubted cell goes by. No cue depends on the column's units."""

from __future__ import annotations

import numpy as np

from farout.methods.auto import mistakes
from farout.methods.auto.blame import Findings
from farout.methods.auto.company import Company
from farout.methods.auto.model import Column, Forecast, Rows
from farout.stats.arrays import Floats

_MILD = mistakes.MILD[: mistakes.ZERO]
_FAMILIES = (
    np.flatnonzero(~_MILD & (mistakes.FACTORS > 1)),
    np.flatnonzero(~_MILD & (mistakes.FACTORS > 0) & (mistakes.FACTORS < 1)),
    np.flatnonzero(_MILD),
    [mistakes.ZERO, mistakes.PLACEHOLDER],
    [mistakes.STRAY],
    [mistakes.SHIFT],
    [mistakes.OTHER_ROW, mistakes.OTHER_GROUP],
)
_MOST = 12


def cues(j: int, column: Column, company: Company, rows: Rows, findings: Findings) -> Floats:
    """By cue and cell."""
    values, forecast, habits = rows.values[j, findings.at], findings.forecast, column.habits
    z, size = forecast.residual(values), company.sizes[forecast.model]
    # How many right values and mistakes the model expects near the value, and at the value itself.
    right = size * mistakes.rightness(column, values, forecast)
    nearby = forecast.spread * np.hypot(values, forecast.knee) * np.hypot(z, 3)
    grain = np.maximum(habits.step, 1e-4 * forecast.scatter)
    alone = column.forecast_alone(rows, findings.at)
    logged = column.on_logs(alone)
    z_of_logs = logged.residual(values)
    digits, twins = habits.digits.likeness(values), company.twins(values)
    of_cell = [
        np.log(findings.odds),
        np.arcsinh(np.log(findings.odds)),
        np.log(right * nearby + 1e-2),
        np.log(right * findings.odds * nearby + 1e-2),
        np.log(right * findings.odds * digits * grain + 1e-2),
        np.log1p(twins),
        twins > 0,
        np.log(digits),
        np.sign(z),
        np.arcsinh(np.abs(z)),
        np.arcsinh(np.abs(z_of_logs)),
        np.arcsinh(np.abs(alone.residual(values))),
        np.arcsinh(np.abs(alone.residual(forecast.expected))),
        np.arcsinh(np.log(forecast.scatter / alone.scatter)),
        forecast.model > 0,
        np.arcsinh(np.abs(Forecast.by(column.table, rows, findings.at).residual(values))),
        np.arcsinh(np.log((np.abs(values) + grain) / (np.abs(forecast.expected) + grain))),
        np.log1p(np.minimum(np.abs(values) / grain, 30)),
        values < 0,
        values == 0,
        mistakes.foreign(column, values),
        findings.clarity,
        column.is_related(forecast),
        np.abs(np.tanh(forecast.centre)),
        np.log(np.clip(forecast.scatter / (np.abs(forecast.expected) + grain), 0.01, 10)),
        np.log(np.minimum(grain / forecast.scatter, 3) + 0.01),
        np.log(size),
        # Row by row, since `sum` adds in another order when there is a single cell.
        *(sum(findings.kinds[family]) for family in _FAMILIES),
    ]
    of_column = [
        np.log(column.rates.sum()),
        np.log(column.rates[mistakes.STRAY]),
        np.log(column.rates[: mistakes.ZERO].max()),
        np.log(column.rates[mistakes.OTHER_ROW]),
        np.log(len(column.models[0].predictors) + 1),
        column.heavy,
        np.log(company.tied + 1e-3),
        np.log(company.negative + 1e-4),
        company.small,
        len(column.assessed) > 1,
        habits.amount,
        habits.down_to_zero,
        habits.signed,
        habits.zero_usual,
        len(habits.digits.listed) > 0,
    ]
    every = np.vstack(
        [
            np.array(of_cell),
            np.outer(of_column, np.ones(len(z))),
            company.around(forecast.model, z),
            company.around(logged.model, z_of_logs),
            column.by_factor.cues(column.log_ratios(values, rows.group[findings.at])),
            column.by_offset.cues(values - alone.expected),
        ]
    )
    bounded: Floats = np.clip(np.nan_to_num(every), -_MOST, _MOST)
    return bounded
