"""The cases in which the classifier does not have the last word."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.decision.evidence import Evidence
from farout.methods.auto.decision.explanation import DOUBTFUL
from farout.stats.arrays import Bools, Floats

_FLAGGED = 0.6
_HIGH, _HIGH_WEIGHT, _LOW_WEIGHT = 4, 0.35, 0.4
_SHARPER = 1.5
_FEW_VALUES, _APART = 30, 12


def overridden(evidence: Evidence, probability: Floats, swapped: Bools) -> Floats:
    probability = _with_odds(evidence, probability)
    floor = _FLAGGED * (_breaks_its_row(evidence, probability) | _is_apart(evidence))
    probability = np.where(_is_vouched_for(evidence), 0, np.maximum(probability, floor))
    return np.where(swapped, np.maximum(probability, _FLAGGED), probability)


def _with_odds(evidence: Evidence, probability: Floats) -> Floats:
    """The probability, moved by very high odds, and by low ones where a group or category is the accuser.

    The classifier learnt from public tables, whose own errors are labelled as right. High odds do not count
    for a rule or a category, which have true exceptions: a fee, or an item's second price.
    """
    accuser = evidence.accuser
    odds = np.nan_to_num(evidence.log_odds(accuser))
    alone = (accuser.which == evidence.group.which) & (evidence.sample_size >= _FEW_VALUES)
    by_category = (
        evidence.forecasts["category"].which == accuser.which if "category" in evidence.forecasts else False
    )
    high = np.clip(odds - _HIGH, 0, 2 * _HIGH) * ~(accuser.rule | by_category)
    shift = _HIGH_WEIGHT * high + _LOW_WEIGHT * np.minimum(odds, 0) * (alone | by_category)
    moved: Floats = probability / (probability + (1 - probability) * np.exp(-shift))
    return moved


def _breaks_its_row(evidence: Evidence, probability: Floats) -> Bools:
    """A broken row has a wrong cell, even where the classifier shares the blame among several."""
    sharpest = evidence.sharpest
    either = probability * (1 + np.exp(-np.maximum(evidence.lead, 0)))
    broken: Bools = (either > DOUBTFUL) | sharpest.rule & (evidence.log_odds(sharpest) > 0)
    return broken


def _is_apart(evidence: Evidence) -> Bools:
    """Whether a value is many times its group's fence; or, among a handful, many spreads from the rest."""
    group, values = evidence.group, evidence.values
    beyond = np.abs(values) > _APART * np.abs(group.bounds(group.densities.fences)).max(axis=0)
    among_few = (evidence.sample_size < _FEW_VALUES) & (
        np.abs(values - group.expected) > _APART * group.scatter
    )
    apart: Bools = (evidence.sharpest.which == group.which) & (beyond | among_few)
    return apart


def _is_vouched_for(evidence: Evidence) -> Bools:
    """An identity, a cycle or a list price clears a far value, unless a sharper signal accuses it."""
    sharp = _SHARPER * evidence.accuser.scatter < evidence.group.scatter
    vouched = np.zeros(len(sharp), bool)
    for forecast in evidence.forecasts.values():
        for predictor, at in forecast.parts():
            vouched[at] |= predictor.vouches(evidence.cells.rows.take(at)) & (~sharp[at] | predictor.in_time)
    return vouched
