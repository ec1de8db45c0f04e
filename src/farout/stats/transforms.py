"""Increasing maps that make skewed values more symmetric. They keep a sorted slice sorted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from farout.stats.arrays import Bools, Floats, Ints
from farout.stats.slices import Slices

TransformName = Literal["none", "log", "sqrt", "yeo_johnson"]
Parameters = Mapping[str, Floats]


@dataclass(frozen=True)
class Transformed(Slices):
    """Slices on a transformed scale."""

    doubling: Floats = field(kw_only=True)
    """How far each group's median would move, on this scale, if it were doubled."""


class Transform:
    """The identity. `parameters` hold one entry per group, and `group` gives each value's group."""

    domain_error = ""
    """Why a value outside the domain is not assessed."""
    parameters: tuple[str, ...] = ()
    """The names of the parameters that `learn` gives."""

    def outside_domain(self, values: Floats) -> Bools:
        return np.zeros(values.shape, bool)

    def learn(self, slices: Slices) -> dict[str, Floats]:
        return {}

    def forward(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        return values

    def inverse(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        return values

    def domain(self, slices: Slices) -> Slices:
        """Drop the values outside the domain, which are always the lowest."""
        if not self.domain_error:
            return slices
        outside = slices.search(lambda rank: self.outside_domain(slices.at(rank)), slices.n)
        return Slices(slices.values, slices.start + outside, slices.n - outside, slices.first)

    def apply(self, slices: Slices) -> tuple[Slices, dict[str, Floats]]:
        """Transform the values in the domain. Also return the parameters learnt from them."""
        if type(self) is Transform:
            return slices, {}
        usable, groups = self.domain(slices).packed(), np.arange(len(slices))
        parameters = self.learn(usable)
        values = self.forward(usable.values, parameters, np.repeat(groups, usable.n))
        doubling = self.step_length(usable.median, usable.median, parameters, groups)
        return Transformed(values, usable.start, usable.n, usable.first, doubling=doubling), parameters

    def step_length(self, at: Floats, step: Floats | float, parameters: Parameters, group: Ints) -> Floats:
        """Measure a step from `at` on the transformed scale."""
        return np.abs(self.forward(at + step, parameters, group) - self.forward(at, parameters, group))


class Log(Transform):
    domain_error = "the logarithm needs a value above zero"

    def outside_domain(self, values: Floats) -> Bools:
        return values <= 0

    def forward(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        return np.log(values)

    def inverse(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        return np.exp(values)


class Sqrt(Transform):
    domain_error = "the square root needs a value of zero or more"

    def outside_domain(self, values: Floats) -> Bools:
        return values < 0

    def forward(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        return np.sqrt(values)

    def inverse(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        return np.square(np.maximum(values, 0))


class YeoJohnson(Transform):
    """Yeo and Johnson (2000), on values standardised by their median and MAD.

    The power makes three pairs of quantiles symmetric, after Hinkley (1975), so outliers do not affect
    it. It stays between 0 and 2: beyond those the map is bounded, and no value could pass a fence.
    """

    parameters = ("shift", "scale", "power")

    def learn(self, slices: Slices) -> dict[str, Floats]:
        flat = ~(slices.mad > 0)
        shift, scale = slices.median, np.where(flat, 1, slices.mad)
        ranks = [np.maximum(slices.n * percent // 100, 1) for percent in (10, 15, 25)]
        probes = (np.array([slices.at(r) for k in ranks for r in (k, slices.n - 1 - k)]) - shift) / scale
        power = np.ones(len(slices))
        for halving in range(1, 13):
            power -= np.sign(np.round(_yeo_johnson(probes, power).sum(axis=0), 9)) / 2**halving
        return {"shift": shift, "scale": scale, "power": np.where(flat, 1, power)}

    def forward(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        shift, scale, power = (parameters[name].take(group) for name in self.parameters)
        return _yeo_johnson((values - shift) / scale, power)

    def inverse(self, values: Floats, parameters: Parameters, group: Ints) -> Floats:
        shift, scale, power = (parameters[name].take(group) for name in self.parameters)
        power = np.where(values < 0, 2 - power, power)
        return shift + scale * np.copysign(np.expm1(np.log1p(power * np.abs(values)) / power), values)


def _yeo_johnson(z: Floats, power: Floats) -> Floats:
    power = np.where(z < 0, 2 - power, power)
    return np.copysign(np.expm1(power * np.log1p(np.abs(z))) / power, z)


TRANSFORMS: dict[TransformName, Transform] = {
    "none": Transform(),
    "log": Log(),
    "sqrt": Sqrt(),
    "yeo_johnson": YeoJohnson(),
}
