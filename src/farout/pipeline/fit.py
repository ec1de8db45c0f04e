"""Step 3: fit each method to the whole table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa

from farout.cleaning.reviews import match_reviews
from farout.engine.dataset import Dataset
from farout.engine.outputs import Outputs
from farout.engine.snapshot import Snapshot
from farout.engine.subsets import subset
from farout.engine.workspace import Workspace
from farout.errors import InputError
from farout.incremental.baseline import use_whole_source
from farout.incremental.drift import describe_baseline
from farout.methods.base import Fit
from farout.pipeline.plan import Detector, Plan
from farout.pipeline.run import Options, Run, step
from farout.stats.arrays import Ints
from farout.store.fits import load_model
from farout.store.hashing import identities, positions_in
from farout.store.history import read_manifest


@dataclass(frozen=True)
class Fitted:
    detector: Detector
    fit: Fit
    keys: pa.Table
    """The groups that the fit numbers: this run's own, or a baseline's."""
    renumber: Ints | None = None
    """Under a baseline: each of this run's groups as the fit numbers it, or -1 if it has no such group."""


@step
def fit(run: Run) -> None:
    match_reviews(run)
    detectors = run.plan.detectors
    # An ordered method judges a value by its neighbours, and so has no use for a baseline.
    ordered = [detector for detector in detectors if detector.method.ordered]
    others = [detector for detector in detectors if not detector.method.ordered]
    judged = _by_reference(run, others)
    if run.job.table.baseline is None and any(_misses_a_group(run.data, each) for each in judged):
        use_whole_source(run)  # nobody asked for the old fences, so a new group need not wait for new ones
        judged = _by_reference(run, others)
    fitted = {id(each.detector): each for each in (*judged, *_across_edges(run, ordered))}
    run.fitted = tuple(fitted[id(detector)] for detector in detectors)
    if run.reference and judged:
        run.baseline = describe_baseline(run, run.reference.description, judged)


def fit_detectors(data: Dataset, plan: Plan) -> tuple[Fitted, ...]:
    return tuple(Fitted(d, d.method.fit(data, d.columns), data.group_keys) for d in plan.detectors)


def borrow(data: Dataset, detector: Detector, fit: Fit, keys: pa.Table) -> Fitted:
    """A fit to other rows, matched to the groups of `data`."""
    if not keys.num_columns:
        return Fitted(detector, fit, keys, np.zeros(1, np.int64))
    return Fitted(detector, fit, keys, positions_in(identities(data.group_keys), identities(keys)))


def _misses_a_group(data: Dataset, fitted: Fitted) -> bool:
    """Whether a borrowed fit lacks a group that is large enough to assess."""
    if fitted.renumber is None:
        return False
    return bool((data.group_sizes[fitted.renumber < 0] >= data.min_group_size).any())


def _by_reference(run: Run, detectors: list[Detector]) -> Sequence[Fitted]:
    if run.reference is None or not detectors:
        return fit_detectors(run.data, replace(run.plan, detectors=tuple(detectors)))
    if isinstance(basis := run.reference.basis, Snapshot):
        return _fit_to(run, basis, detectors)
    stored, manifest = load_model(basis), read_manifest(basis)
    problem = f"The baseline, run {manifest['run_id']}, does not fit this config: "
    advice = " Set them alike, or choose another baseline."
    if tuple(manifest["group_by"]) != run.plan.group_by:
        raise InputError(f"{problem}its `group_by` is {manifest['group_by']}.{advice}")
    for name in (*run.plan.measures, *run.plan.group_by):
        if manifest["config"]["derived"].get(name) != run.job.table.derived.get(name):
            raise InputError(f"{problem}it derives {name!r} in another way.{advice}")
    fitted = []
    for detector in detectors:
        settings = detector.method.model_dump(mode="json")
        alike = [
            e for e in stored if e.method.items() <= settings.items() and {*e.columns} == {*detector.columns}
        ]
        if not alike:
            has = "; ".join(f"{each.method['name']} on {', '.join(each.columns)}" for each in stored)
            wanted = f"{detector.method.name} on {', '.join(detector.columns)}"
            raise InputError(f"{problem}it has no {wanted} with these settings, only {has}.{advice}")
        fitted.append(borrow(run.data, detector, alike[0].fit, alike[0].keys))
    return fitted


def _across_edges(run: Run, detectors: list[Detector]) -> Sequence[Fitted]:
    partitions = run.partitions
    if not (detectors and partitions and run.snapshot.rows < run.whole.rows):
        return fit_detectors(run.data, replace(run.plan, detectors=tuple(detectors)))
    # The run's own rows come first, so that they have the numbers by which these fits name them.
    own = {*run.scope["partitions"]}
    choosers = (partial(partitions.within, wanted) for wanted in (own, partitions.digests.keys() - own))
    return _fit_to(run, subset(run.whole, run.work, *choosers), detectors)


def _fit_to(run: Run, rows: Snapshot, detectors: list[Detector]) -> Sequence[Fitted]:
    """Fit to other rows of the source, which must meet the contract too."""
    from farout.pipeline.validate import validate  # which imports this module, through the models

    work = run.work
    aside = Workspace(Path(mkdtemp(dir=work.scratch)), work.memory_limit // 2, work.threads, work.mapper)
    other = Run(run.job, Options(), run.run_id, run.started, None, aside, Outputs(None))
    other.snapshot = other.whole = rows
    validate(other)
    data = other.data
    return [borrow(run.data, d, d.method.fit(data, d.columns), data.group_keys) for d in detectors]
