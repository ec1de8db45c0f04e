"""The cases in which the classifier does not have the last word."""

from __future__ import annotations

import numpy as np

from farout.methods.auto.decision.evidence import Evidence
from farout.stats.arrays import Bools, Floats

_FLAGGED = 0.6
_HIGH, _HIGH_WEIGHT, _LOW_WEIGHT = 4, 0.35, 0.4
_SHARPER = 1.5
_FEW_VALUES, _APART = 30, 12


def overridden(evidence: Evidence, probability: Floats, swapped: Bools) -> Floats:
    probability = _with_odds(evidence, probability)
    floor = _FLAGGED * (_breaks_its_row(evidence, probability) | _is_apart_from_few(evidence))
    probability = np.where(_is_vouched_for(evidence), 0, np.maximum(probability, floor))
    return np.where(swapped, np.maximum(probability, _FLAGGED), probability)


def _with_odds(evidence: Evidence, probability: Floats) -> Floats:
    """The probability, moved by very high odds, and by low ones where the group alone accuses a cell.

    The classifier learnt from public tables, whose own errors are labelled as right.
    """
    accuser = evidence.accuser
    odds = np.nan_to_num(evidence.log_odds(accuser))
    alone = (accuser.which == evidence.group.which) & (evidence.sample_size >= _FEW_VALUES)
    high = np.clip(odds - _HIGH, 0, 2 * _HIGH) * ~accuser.rule
    shift = _HIGH_WEIGHT * high + _LOW_WEIGHT * np.minimum(odds, 0) * alone
    moved: Floats = probability / (probability + (1 - probability) * np.exp(-shift))
    return moved


def _breaks_its_row(evidence: Evidence, probability: Floats) -> Bools:
    """A broken row has a wrong cell, even where the classifier shares the blame among several."""
    sharpest = evidence.sharpest
    either = probability * (1 + np.exp(-np.maximum(evidence.lead, 0)))
    broken: Bools = (either > _FLAGGED) | sharpest.rule & (evidence.log_odds(sharpest) > 0)
    return broken


def _is_apart_from_few(evidence: Evidence) -> Bools:
    """A handful of values shows no tail, so one that is many spreads from the rest is doubtful."""
    group, few = evidence.group, evidence.sample_size < _FEW_VALUES
    alone = evidence.sharpest.which == group.which
    apart: Bools = few & alone & (np.abs(evidence.values - group.expected) > _APART * group.scatter)
    return apart


def _is_vouched_for(evidence: Evidence) -> Bools:
    """An identity, a cycle or a list price clears a far value, unless a sharper signal accuses it."""
    sharp = _SHARPER * evidence.accuser.scatter < evidence.group.scatter
    vouched = np.zeros(len(sharp), bool)
    for forecast in evidence.forecasts.values():
        for predictor, at in forecast.parts():
            vouched[at] |= predictor.vouches(evidence.cells.rows.take(at)) & (~sharp[at] | predictor.in_time)
    return vouched
