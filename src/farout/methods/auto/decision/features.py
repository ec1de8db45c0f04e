"""The named features that the classifier reads from the evidence on each doubted cell."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from farout.methods.auto.decision.blame import UNCONTESTED, Doubts
from farout.methods.auto.decision.errors import CODE, FACTORS, SIGN, ZERO
from farout.methods.auto.decision.evidence import Evidence
from farout.stats.arrays import Floats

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


def features(evidence: Evidence, doubts: Doubts) -> dict[str, Floats]:
    """Each is of the order of one, and zero where it does not apply."""
    cells, values, accuser, group = evidence.cells, evidence.values, evidence.accuser, evidence.group
    traits, kinds, expected = cells.traits, evidence.kinds(accuser), accuser.expected
    other_columns = max(len(cells.model.used) - 1, 1)
    far, broken = (
        counts[cells.rows.position] - 1.0 * evidence.unusual.get(signal, False)
        for counts, signal in ((doubts.far, "group"), (doubts.broken, "series"))
    )
    found = {
        "best_odds": _squashed(evidence.log_odds(evidence.sharpest)),
        "accuser_odds": _squashed(evidence.log_odds(accuser)),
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
        "foreign": cells.foreign * 1.0,
        "digits": np.log(evidence.digits) / 2,
        "others_far": np.log1p(np.clip(far, 0, 3)),
        "others_far_share": np.maximum(far, 0) / other_columns,
        "others_broken": np.log1p(np.clip(broken, 0, 3)),
        "others_broken_share": np.maximum(broken, 0) / other_columns,
        "sample_size": np.log(evidence.sample_size + 1) / 5,
        "error_rate": np.log(cells.model.rates.sum(axis=0)[cells.column] / 1e-3) / 2,
        "signed": traits.signed * 1.0,
        "zero_state": (traits.zero_share > 0) * 1.0,
        "listed": traits.listed * 1.0,
    }
    for signal, forecast in evidence.forecasts.items():
        tail = np.log(np.ptp(forecast.densities.quantiles(0.002), axis=0) / 6)
        shared = {
            "present": np.ones(len(values)),
            "odds": _squashed(evidence.likelihoods[signal].log_odds),
            "distance": np.minimum(np.arcsinh(np.abs(forecast.residual(values))), 8) / 3,
            "tail_length": np.minimum(tail, 3)[forecast.which],
            "sharpness": np.clip(np.log(group.scatter / forecast.scatter), -2, 6) / 3,
        }
        shared |= {name: _on_log_scale(name, each) for name, each in forecast.tail(values).items()}
        found |= {f"{signal}_{name}": feature * forecast.known for name, feature in shared.items()}
        details = defaultdict[str, Floats](lambda: np.zeros(len(values)))
        for predictor, at in forecast.parts():
            for name, detail in predictor.details(cells.rows.take(at)).items():
                details[name][at] = detail
        found |= {name: _on_log_scale(name, detail) for name, detail in details.items()}
    return as_runs({name: np.where(np.isfinite(feature), feature, 0) for name, feature in found.items()})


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
