"""What each signal says of the doubted cells."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.auto.decision.blame import Doubts
from farout.methods.auto.decision.cells import Cells
from farout.methods.auto.decision.errors import DigitOdds, Likelihoods
from farout.methods.auto.decision.forecast import Forecast
from farout.stats.arrays import Bools, Floats, Ints

_HARDLY, _PLENTY = -4.5, 2


def find_evidence(doubts: Doubts) -> Iterator[Evidence]:
    """In parts: on the assessed cells that are still unusual once the blamed cells are hidden."""
    assessed = doubts.cells.take(doubts.cells.column < doubts.cells.model.assessed)
    for at, cells in assessed.chunks():
        if len((evidence := Evidence.of(cells, doubts.lead[: len(assessed)][at])).cells):
            yield evidence


@dataclass(frozen=True)
class Evidence:
    cells: Cells
    lead: Floats
    digits: Floats
    """How much likelier each value's digits are than arbitrary ones, if it is right."""
    forecasts: dict[str, Forecast]
    """By signal, like the next two. `group` is always there."""
    unusual: dict[str, Bools]
    likelihoods: dict[str, Likelihoods]

    @classmethod
    def of(cls, cells: Cells, lead: Floats) -> Evidence:
        """Without the cells that are hardly an error by any signal, and have plenty of others further out."""
        signals = dict.fromkeys(each.signal for column, _, _ in cells.parts for each in column.predictors)
        forecasts = {signal: Forecast.of_signal(cells, signal) for signal in signals}
        group, digits = forecasts["group"], DigitOdds.of(cells)
        unusual = {signal: forecast.is_unusual(cells.values) for signal, forecast in forecasts.items()}
        likelihoods = {
            signal: Likelihoods.of(cells, each, group, digits) for signal, each in forecasts.items()
        }
        kept = cells.foreign & group.known
        for signal, forecast in forecasts.items():
            plenty = forecast.tail(cells.values)["count_further"] >= _PLENTY
            kept |= unusual[signal] & (cells.foreign | ~(plenty & (likelihoods[signal].log_odds < _HARDLY)))
        return cls(cells, lead, digits.if_right, forecasts, unusual, likelihoods).take(kept)

    def take(self, chosen: Ints | Bools) -> Evidence:
        return Evidence(
            self.cells.take(chosen),
            self.lead[chosen],
            self.digits[chosen],
            {signal: forecast.take(chosen) for signal, forecast in self.forecasts.items()},
            {signal: cells[chosen] for signal, cells in self.unusual.items()},
            {signal: found.take(chosen) for signal, found in self.likelihoods.items()},
        )

    @property
    def values(self) -> Floats:
        return self.cells.values

    @property
    def group(self) -> Forecast:
        return self.forecasts["group"]

    @cached_property
    def sample_size(self) -> Floats:
        """How many values each cell's column was learnt from."""
        return self.cells.by_column(lambda column, rows: np.full(len(rows), column.group.density.size))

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

    def log_odds(self, forecast: Forecast) -> Floats:
        """Under a forecast that takes each cell from one of the signals, like the next."""
        return self._by_signal(forecast, {signal: each.log_odds for signal, each in self.likelihoods.items()})

    def kinds(self, forecast: Forecast) -> Floats:
        return self._by_signal(forecast, {signal: each.kinds for signal, each in self.likelihoods.items()})

    def _by_signal(self, forecast: Forecast, arrays: dict[str, Floats]) -> Floats:
        theirs = [each.known & (each.which == forecast.which) for each in self.forecasts.values()]
        return np.select(theirs, list(arrays.values()), arrays["group"])

    def _first(self, allowed: dict[str, Bools]) -> Forecast:
        chosen = self.group
        for signal, forecast in self.forecasts.items():
            sharper = (forecast.which < chosen.which) | ~chosen.known
            chosen = forecast.where(allowed[signal] & sharper, chosen)
        return chosen
