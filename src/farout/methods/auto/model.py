"""What to expect of a cell, given its group and the rest of its row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property

import numpy as np

from farout.methods.auto import density
from farout.methods.auto.company import Company
from farout.methods.auto.echo import Echo
from farout.methods.auto.groups import Listed
from farout.methods.auto.habits import LARGEST, Habits
from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.placeholders import looks_like_placeholder

EVERY_ROW = slice(None)
_MODEST = 8
_STUDENT_SPREAD = 1.11
"""The robust standard deviation of Student's t with 5 degrees of freedom."""


@dataclass(frozen=True)
class Rows:
    """Measures by column and row. Refunds and cancellations are turned positive, to be judged as sales."""

    values: Floats
    group: Ints
    _scaled: dict[tuple[int, float], Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, raw: Sequence[Floats], group: Ints, columns: Sequence[Column]) -> Rows:
        values = np.clip(raw, -LARGEST, LARGEST)
        refunded = [own for own, column in zip(values, columns, strict=True) if column.habits.returns]
        lone = np.sum([own > 0 for own in refunded], axis=0) == len(refunded) - 1
        amounts = [j for j, column in enumerate(columns) if column.habits.amount and not column.habits.signed]
        if len(amounts) > 1:
            # Two amounts of one row do not turn negative by accident.
            at = np.flatnonzero(sum(values[j] < 0 for j in amounts) > 1)
            part = values[np.ix_(np.array(amounts), at)]
            refund = (part < 0) & ~(looks_like_placeholder(part) & (part < -9))
            refund &= (refund.sum(axis=0) > 1) & (part != part.min(axis=0)).any(axis=0, where=refund)
            values[np.ix_(np.array(amounts), at)] = np.where(refund, -part, part)
        for own, column in zip(values, columns, strict=True):
            if column.habits.returns:
                wrong = (own == (column.habits.filler or np.nan)) | lone & column.habits.never_alone
                np.abs(own, out=own, where=~wrong)
            elif len(column.reversals.value):
                at = np.flatnonzero(own <= column.reversals.value.max())
                own[at[column.reversals.holds(group[at], own[at])]] *= -1
        return cls(values, group)

    def __len__(self) -> int:
        return len(self.group)

    def scaled(self, column: int, knee: float) -> Floats:
        if (column, knee) not in self._scaled:
            self._scaled[column, knee] = np.arcsinh(self.values[column] / knee)
        return self._scaled[column, knee]

    def take(self, positions: Ints | slice) -> Rows:
        return Rows(self.values[:, positions], self.group[positions])


@dataclass(frozen=True)
class Model:
    """A centre and a spread on the scale asinh(x / knee), and the distribution of what remains."""

    knee: float
    offset: Floats
    spread: Floats
    """One of each per group. The offset is NaN for a group in which the model does not hold."""
    terms: list[tuple[int, float, float, float]] = field(default_factory=list)
    """Each predictor's column, knee and slope, and the largest magnitude that it enters with (0 for any)."""
    knots: Floats = field(default_factory=lambda: np.empty(0))
    bend: Floats = field(default_factory=lambda: np.empty(0))
    width: Floats = field(default_factory=lambda: np.empty(0))
    """At the knots of the linear prediction: a correction to it, and a factor of the spread."""
    growth: float = 0.0
    """How the spread grows with the distance beyond the outer knots."""
    mass: Floats = field(default_factory=lambda: density.PRIOR)
    usual: tuple[float, float] = (-2.5, 2.5)
    """The residuals that need no second look."""
    rare: tuple[float, float] = (-6, 6)
    """The residuals beyond which there are hardly any right values."""

    @property
    def predictors(self) -> list[int]:
        return sorted({column for column, *_ in self.terms})

    def linear(self, rows: Rows, at: Ints | slice = EVERY_ROW) -> Floats:
        # Term by term, since a matrix product rounds differently in batches of different sizes.
        total = self.offset.take(rows.group[at])
        for column, knee, slope, most in self.terms:
            values = rows.scaled(column, knee)[at]
            total += slope * (np.minimum(np.maximum(values, -most), most) if most else values)
        return total

    def predict(self, rows: Rows, at: Ints | slice = EVERY_ROW) -> tuple[Floats, Floats]:
        centre, spread = self.linear(rows, at), self.spread.take(rows.group[at])
        if len(self.knots):
            beyond = np.abs(centre - np.minimum(np.maximum(centre, self.knots[0]), self.knots[-1]))
            both = np.interp(centre, self.knots, self.bend + 1j * self.width)
            centre, spread = centre + both.real, spread * both.imag + self.growth * beyond
        return centre, spread


@dataclass(frozen=True)
class Column:
    habits: Habits
    assessed: Bools
    common: Listed
    reversals: Listed
    models: list[Model]
    """From the best to the last, which uses the group alone. A cell takes the first that its row allows."""
    table: Model
    """The column without regard to groups."""
    far: tuple[float, float] = (-5.0, 5.0)
    """The residuals of the last model beyond which a value is far out for its group."""
    rates: Floats = field(default_factory=lambda: np.empty(0))
    """How often each kind of mistake is made."""
    placeholders: Floats = field(default_factory=lambda: np.empty(0))
    """Far values that repeat for no other reason."""
    rarity: float = 1.0
    """The share of the sample that one value makes up."""
    heavy: float = 0.0
    """The chance that a column without relations is symmetric and heavy-tailed."""
    company: Company | None = None
    """None where the column gets no flags, or the sample is too small for a second opinion."""
    by_factor: Echo = field(default_factory=Echo)
    by_offset: Echo = field(default_factory=Echo)

    @property
    def alone(self) -> Model:
        return self.models[-1]

    @cached_property
    def medians(self) -> Floats:
        return self.alone.knee * np.sinh(self.alone.offset)

    @cached_property
    def scaled_medians(self) -> Callable[[float], Floats]:
        """By knee. Every regression asks for them, and there may be a million groups."""
        medians = self.medians
        return cache(lambda knee: np.arcsinh(medians / knee))

    @cached_property
    def doubtful(self) -> float:
        """The odds from which a cell is flagged.

        A flag raises the expected F1 if its chance is over half that F1, so they may be less than even. But
        where mistakes are few or tails are heavy, a doubtful cell is more often one of the table's own
        oddities. One or two cases do not make many.
        """
        return float(np.interp(self.rates.sum() - 2 * self.rarity, (0.004, 0.02), (1, 0.5))) * (
            1 + self.heavy
        )

    def log_ratios(self, values: Floats, group: Ints) -> Floats:
        """To the group's median. Zero stands for the values that round to it, and a wrong sign has none."""
        medians, step = self.medians[group], self.habits.step
        return np.log(np.where(np.abs(values) < step / 2, step / 4 / np.abs(medians), values / medians))

    def echoed(self, values: Floats, group: Ints) -> Floats:
        """The chance that one factor has put each value, with many others, where it is."""
        chance: Floats = self.by_factor.cues(self.log_ratios(values, group))[0]
        return chance

    def in_heavy_tail(self, values: Floats, forecast: Forecast, share: float) -> Bools:
        """Whether heavy tails, as likely as they are, put more than `share` of right values beyond these."""
        # A tail that falls as the fifth power holds a fifth of its density times its distance.
        beyond = forecast.heavy_tailed(values) * np.abs(values - forecast.expected) / 5
        within: Bools = self.heavy * beyond > share
        return within

    def is_related(self, forecast: Forecast) -> Bools:
        """Whether the rest of the row went into each forecast."""
        return forecast.model < len(self.models) - 1

    def is_modest(self, values: Floats, forecast: Forecast) -> Bools:
        """Whether a value is a few times a dominant amount, whose ties say little about the true spread."""
        ratio = values / forecast.expected
        alone = ~self.is_related(forecast) & bool(len(self.habits.staples))
        modest: Bools = alone & (ratio > 1 / _MODEST) & (ratio < _MODEST)
        return modest

    def choose(self, rows: Rows, usable: Bools, at: Ints, without: Ints | None = None) -> Ints:
        """Each cell's model, given which cells may be used, and one more column per cell that may not."""
        chosen = np.full(len(at), len(self.models) - 1)
        allowed: dict[int, Bools] = {}
        for number in reversed(range(len(self.models) - 1)):
            predictors = self.models[number].predictors
            for k in predictors:
                if k not in allowed:
                    allowed[k] = usable[k, at] if without is None else usable[k, at] & (without != k)
            holds = ~np.isnan(self.models[number].offset[rows.group[at]])
            chosen[np.logical_and.reduce([holds, *(allowed[k] for k in predictors)])] = number
        return chosen

    def forecast_alone(self, rows: Rows, at: Ints) -> Forecast:
        return replace(Forecast.by(self.alone, rows, at), model=np.full(len(at), len(self.models) - 1))

    def on_logs(self, alone: Forecast) -> Forecast:
        """What the group alone expects, on the most nearly logarithmic scale that the column allows."""
        knee = self.habits.log_knee
        centre, spread = np.arcsinh(alone.expected / knee), alone.scatter / np.hypot(alone.expected, knee)
        return Forecast(alone.model + 1, np.full(len(centre), knee), centre, spread)

    def forecast(self, rows: Rows, at: Ints, chosen: Ints) -> Forecast:
        knee, centre, spread = np.empty((3, len(at)))
        for number in np.flatnonzero(np.bincount(chosen)).tolist():
            own, model = np.flatnonzero(chosen == number), self.models[number]
            knee[own] = model.knee
            centre[own], spread[own] = model.predict(rows, at[own])
        return Forecast(chosen, knee, centre, spread)


@dataclass(frozen=True)
class Forecast:
    """For some cells of a column: the model used, and what it expects."""

    model: Ints
    knee: Floats
    centre: Floats
    spread: Floats

    @classmethod
    def by(cls, model: Model, rows: Rows, at: Ints) -> Forecast:
        return cls(np.zeros(len(at), np.intp), np.full(len(at), model.knee), *model.predict(rows, at))

    def take(self, chosen: Ints | Bools) -> Forecast:
        return Forecast(*(getattr(self, f.name)[chosen] for f in fields(self)))

    def residual(self, values: Floats) -> Floats:
        z: Floats = (np.arcsinh(values / self.knee) - self.centre) / self.spread
        return z

    def value(self, residual: Floats | float) -> Floats:
        found: Floats = self.knee * np.sinh(np.clip(self.centre + residual * self.spread, -300, 300))
        return found

    @cached_property
    def expected(self) -> Floats:
        return self.value(0.0)

    @cached_property
    def scatter(self) -> Floats:
        """The spread in the column's own units."""
        found: Floats = self.spread * np.hypot(self.expected, self.knee)
        return found

    def heavy_tailed(self, values: Floats) -> Floats:
        """The density per unit of the column, if right values follow Student's t on a linear scale."""
        scale = self.scatter / _STUDENT_SPREAD
        return density.student((values - self.expected) / scale) / scale

    def likelihood(self, values: Floats, models: Sequence[Model]) -> Floats:
        """The density of right values, per unit of the column. `values` may have several rows."""
        tables = density.per_unit(np.array([model.mass for model in models]))
        heights = tables.take(self.model * density.BINS + density.bin_of(self.residual(values)))
        found: Floats = heights / (self.spread * np.hypot(values, self.knee))
        return found
