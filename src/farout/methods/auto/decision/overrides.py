"""The cases in which the classifier does not have the last word."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.decision.features import Evidence
from farout.stats.arrays import Bools, Floats

_FLAGGED = 0.6
_HIGH, _HIGH_WEIGHT, _LOW_WEIGHT = 4, 0.35, 0.4
_SHARPER = 1.5
_FEW_VALUES, _APART = 30, 12


def overridden(evidence: Evidence, probability: Floats) -> Floats:
    probability = _with_odds(evidence, probability)
    floor = _FLAGGED * (_breaks_its_row(evidence, probability) | _is_apart_from_few(evidence))
    return np.where(_is_vouched_for(evidence), 0, np.maximum(probability, floor))


def _with_odds(evidence: Evidence, probability: Floats) -> Floats:
    """The probability, moved by very high odds, and by low ones where the group alone accuses a cell.

    The classifier learnt from public tables, whose own errors are labelled as right.
    """
    accuser, group = evidence.accuser, evidence.column.group
    odds = np.nan_to_num(evidence.likelihoods(accuser).log_odds)
    alone = (accuser.which == evidence.forecasts["group"].which) & (group.density.size >= _FEW_VALUES)
    high = np.clip(odds - _HIGH, 0, 2 * _HIGH) * (accuser.each(lambda predictor, _: predictor.rule) != 1)
    shift = _HIGH_WEIGHT * high + _LOW_WEIGHT * np.minimum(odds, 0) * alone
    moved: Floats = probability / (probability + (1 - probability) * np.exp(-shift))
    return moved


def _breaks_its_row(evidence: Evidence, probability: Floats) -> Bools:
    """A broken row has a wrong cell, even where the classifier shares the blame among several."""
    sharpest = evidence.sharpest
    rule = sharpest.each(lambda predictor, _: predictor.rule) == 1
    either = probability * (1 + np.exp(-np.maximum(evidence.lead, 0)))
    broken: Bools = (either > _FLAGGED) | rule & (evidence.likelihoods(sharpest).log_odds > 0)
    return broken


def _is_apart_from_few(evidence: Evidence) -> Bools:
    """A handful of values shows no tail, so one that is many spreads from the rest is doubtful."""
    group, few = evidence.forecasts["group"], evidence.column.group.density.size < _FEW_VALUES
    alone = evidence.sharpest.which == group.which
    apart: Bools = few & alone & (np.abs(evidence.values - group.expected) > _APART * group.scatter)
    return apart


def _is_vouched_for(evidence: Evidence) -> Bools:
    """An identity, a cycle or a list price clears a far value, unless a sharper signal accuses it."""
    sharp = _SHARPER * evidence.accuser.scatter < evidence.forecasts["group"].scatter
    vouched = np.zeros(len(sharp), bool)
    for forecast in evidence.forecasts.values():
        for predictor, at in forecast.parts():
            cells = np.arange(len(sharp))[at]
            vouched[at] |= predictor.vouches(evidence.rows.take(cells)) & (~sharp[at] | predictor.in_time)
    return vouched
