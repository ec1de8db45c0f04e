"""The evidence on each doubted cell, and the named features that the classifier reads from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.auto.decision.blame import UNCONTESTED, Doubts
from farout.methods.auto.decision.errors import CODE, FACTORS, SIGN, ZERO, Likelihoods
from farout.methods.auto.decision.forecast import Forecast
from farout.methods.auto.model import ColumnModel
from farout.methods.auto.rows import Rows
from farout.stats.arrays import Bools, Floats

_HARDLY, _PLENTY = -4.5, 2
_OF_A_RUN = (
    "series_",
    "above",
    "run_",
    "at_edge",
    "steps_nearby",
    "sample_size",
    "signed",
    "zero_state",
    "listed",
)


@dataclass(frozen=True)
class Evidence:
    """On the doubted cells of one column that are still unusual once the blamed cells are hidden."""

    column: ColumnModel
    rows: Rows
    values: Floats
    lead: Floats
    forecasts: dict[str, Forecast]
    """By signal. `group` is always there."""
    unusual: dict[str, Bools]

    @classmethod
    def of(cls, column: ColumnModel, doubts: Doubts) -> Evidence:
        j = column.group.column
        rows = doubts.of(j)
        values = rows.value(j)
        forecasts = {
            signal: Forecast.of(column.predictors, rows, lambda p, signal=signal: p.signal == signal)  # type: ignore[misc]
            for signal in dict.fromkeys(predictor.signal for predictor in column.predictors)
        }
        unusual = {signal: forecast.is_unusual(values) for signal, forecast in forecasts.items()}
        foreign = column.traits.is_foreign(values) & forecasts["group"].known
        evidence = cls(column, rows, values, doubts.lead[j], forecasts, unusual)
        evidence = evidence._take(np.logical_or.reduce([foreign, *unusual.values()]))
        return evidence._take(~evidence._is_in_a_tail())

    def _take(self, chosen: Bools) -> Evidence:
        if chosen.all():
            return self
        forecasts = {signal: forecast.take(chosen) for signal, forecast in self.forecasts.items()}
        unusual = {signal: cells[chosen] for signal, cells in self.unusual.items()}
        return Evidence(
            self.column, self.rows.take(chosen), self.values[chosen], self.lead[chosen], forecasts, unusual
        )

    def _is_in_a_tail(self) -> Bools:
        """Which cells are hardly an error by any signal, and have plenty of others further out."""
        ordinary = np.ones(len(self.values), bool)
        for signal, forecast in self.forecasts.items():
            if (unusual := self.unusual[signal]).any():
                residual = forecast.residual(self.values)
                further = forecast.each(lambda p, at, z=residual: p.density.evidence(z[at])["count_further"])  # type: ignore[misc]
                ordinary &= ~unusual | ((self.by_signal[signal].log_odds < _HARDLY) & (further >= _PLENTY))
        return ordinary & ~self.column.traits.is_foreign(self.values)

    @cached_property
    def sharpest(self) -> Forecast:
        return self._first({signal: forecast.known for signal, forecast in self.forecasts.items()})

    @cached_property
    def accuser(self) -> Forecast:
        """The sharpest forecast by which the value is unusual, or else its group's."""
        return self._first(self.unusual)

    @cached_property
    def explainer(self) -> Forecast:
        """The same, but a bound only where nothing else accuses the value: it does not say what to expect."""
        others = {signal: cells for signal, cells in self.unusual.items() if signal != "order"}
        alone = ~np.logical_or.reduce(list(others.values()))
        return self._first({s: cells & (alone | (s in others)) for s, cells in self.unusual.items()})

    @cached_property
    def by_signal(self) -> dict[str, Likelihoods]:
        traits, rates, group = self.column.traits, self.column.rates, self.forecasts["group"]
        return {s: Likelihoods.of(traits, rates, self.values, f, group) for s, f in self.forecasts.items()}

    def likelihoods(self, forecast: Forecast) -> Likelihoods:
        """Under a forecast that takes each cell from one of the signals."""
        found = self.by_signal["group"]
        right, wrong = found.right, found.wrong
        for signal, other in self.forecasts.items():
            if signal != "group" and (theirs := other.known & (other.which == forecast.which)).any():
                found = self.by_signal[signal]
                right, wrong = np.where(theirs, found.right, right), np.where(theirs, found.wrong, wrong)
        return Likelihoods(right, wrong, found.rates)

    def _first(self, allowed: dict[str, Bools]) -> Forecast:
        chosen = self.forecasts["group"]
        for signal, forecast in self.forecasts.items():
            chosen = forecast.where(
                allowed[signal] & ((forecast.which < chosen.which) | ~chosen.known), chosen
            )
        return chosen


def features(evidence: Evidence, doubts: Doubts) -> dict[str, Floats]:
    """Each is of the order of one, and zero where it does not apply."""
    column, values, accuser = evidence.column, evidence.values, evidence.accuser
    traits, position, group = column.traits, evidence.rows.position, evidence.forecasts["group"]
    accused = evidence.likelihoods(accuser)
    kinds, expected, everywhere = accused.kinds, accuser.expected, np.ones(len(values))
    other_columns = max(len(doubts.cells) - 1, 1)
    far, broken = (
        counts[position] - 1.0 * evidence.unusual.get(signal, False)
        for counts, signal in ((doubts.far, "group"), (doubts.broken, "series"))
    )
    found = {
        "best_odds": _squashed(evidence.likelihoods(evidence.sharpest).log_odds),
        "accuser_odds": _squashed(accused.log_odds),
        "lead": np.clip(evidence.lead, -2, UNCONTESTED) / UNCONTESTED - 1,
        "above": np.sign(values - expected),
        "log_ratio": np.log1p(
            np.abs(np.log((np.abs(values) + traits.grain) / (np.abs(expected) + traits.grain)))
        ),
        "relative_scatter": np.log(np.clip(accuser.scatter / np.abs(expected), 1e-3, 10)) / 3,
        "linear_distance": np.minimum(np.arcsinh(np.abs(values - expected) / accuser.scatter), 9) / 3,
        "overruled": (evidence.sharpest.which != accuser.which) * 1.0,
        "steps_away": np.log(np.clip(np.abs(values - expected) / traits.grain, 1, 1e3)) / 3,
        "slipped_right": kinds[:ZERO][FACTORS > 1].sum(axis=0),
        "slipped_left": kinds[:ZERO][(FACTORS > 0) & (FACTORS < 1)].sum(axis=0),
        "wrong_sign": kinds[SIGN],
        "code": kinds[CODE],
        "zero": (values == 0) * 1.0,
        "foreign": traits.is_foreign(values) * 1.0,
        "digits": np.log(traits.digits.if_right(values)) / 2,
        "others_far": np.log1p(np.clip(far, 0, 3)),
        "others_far_share": np.maximum(far, 0) / other_columns,
        "others_broken": np.log1p(np.clip(broken, 0, 3)),
        "others_broken_share": np.maximum(broken, 0) / other_columns,
        "sample_size": everywhere * np.log(column.group.density.size + 1) / 5,
        "error_rate": everywhere * np.log(column.rates.sum() / 1e-3) / 2,
        "signed": everywhere * traits.signed,
        "zero_state": everywhere * traits.zero_state,
        "listed": everywhere * bool(len(traits.digits.listed)),
    }
    for signal, forecast in evidence.forecasts.items():
        residual = forecast.residual(values)
        tail = forecast.each(lambda p, _: np.log(np.ptp(p.density.quantiles(0.002)) / 6))
        shared = {
            "present": forecast.known * 1.0,
            "odds": _squashed(evidence.by_signal[signal].log_odds),
            "distance": np.minimum(np.arcsinh(np.abs(residual)), 8) / 3,
            "tail_length": np.minimum(tail, 3),
            "sharpness": np.clip(np.log(group.scatter / forecast.scatter), -2, 6) / 3,
        }
        found |= {f"{signal}_{name}": feature for name, feature in shared.items()}
        for predictor, at in forecast.parts():
            tables = predictor.density.evidence(residual[at])
            named = {f"{signal}_{name}": table for name, table in tables.items()}
            rows = evidence.rows if isinstance(at, slice) else evidence.rows.take(at)
            for name, detail in (named | predictor.details(rows)).items():
                found.setdefault(name, np.zeros(len(values)))[at] = _on_log_scale(name, detail)
    return as_runs({name: np.nan_to_num(feature, posinf=0, neginf=0) for name, feature in found.items()})


def as_runs(found: dict[str, Floats]) -> dict[str, Floats]:
    """The features, with only those that a whole run shares for its cells, so that it is judged as one."""
    if "run_length" not in found or not (in_run := found["run_length"] > 1.1 * np.log(2) / 2).any():
        return found
    shared = {name for name in found if name.startswith(_OF_A_RUN) and name != "series_odds"} - {
        "series_sharpness"
    }
    return {name: each if name in shared else np.where(in_run, 0, each) for name, each in found.items()}


def _squashed(log_odds: Floats) -> Floats:
    return np.arcsinh(np.clip(log_odds, -15, 25) / 2) / 2


def _on_log_scale(name: str, values: Floats) -> Floats:
    """Shares and chances by their orders of magnitude, and counts and distances from zero up."""
    if "share" in name or "chance" in name:
        return np.log10(1 + 1e4 * values) / 3
    return np.log1p(values) / 2
