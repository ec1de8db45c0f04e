"""Fit each method, and find the cells that people have reviewed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farout.cleaning.detectors import FittedDetector, borrow, fit_detectors
from farout.cleaning.group_spellings import spelling_notices
from farout.cleaning.plan import Detector
from farout.cleaning.reviews import MatchedReviews, match_reviews
from farout.context import RunContext, step
from farout.engine.dataset import Dataset
from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.incremental.baselines.choice import ChosenBaseline, with_new_groups
from farout.incremental.baselines.drift import compare_with_baseline
from farout.incremental.baselines.neighbours import in_partition_order, neighbouring_rows
from farout.incremental.streams import Stream, collect, snapshot_stream
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.validate import Validated, validate_rows
from farout.schemas.manifest import BaselineSummary
from farout.schemas.record import FitOrigin
from farout.stats.arrays import Bools
from farout.store.fits import StoredFit, load_fits
from farout.store.folder import RunFolder
from farout.store.history import read_manifest
from farout.store.recorded import recorded_job, recorded_source
from farout.store.staging import check_folder


@dataclass(frozen=True)
class Fitted:
    detectors: tuple[FittedDetector, ...]
    """In the order of the plan's."""
    reviews: MatchedReviews
    baseline: ChosenBaseline | None = None
    """The baseline that was used, which may differ from the one that `extract` chose."""
    drift: BaselineSummary | None = None
    """How the rows compare with the baseline. None if the fences were fitted on these rows."""
    notices: tuple[str, ...] = ()


@step
def fit(run: RunContext, extracted: Extracted, validated: Validated) -> Fitted:
    """Fit each method on the baseline, or else on the valid rows."""
    scope, baseline, data = extracted.scope, extracted.baseline, validated.data
    reviews = match_reviews(data, extracted.reviews, scope.due if scope.by.column else None)
    detectors = validated.plan.detectors
    # An ordered method judges a value by its neighbours, and so has no use for a baseline.
    ordered = [detector for detector in detectors if detector.method.ordered]
    others = [detector for detector in detectors if not detector.method.ordered]
    judged, notices = _on_baseline(run, extracted, data, baseline, others)
    if baseline and run.job.table.baseline is None and (new := _rows_of_new_groups(data, judged)):
        # Nobody asked for the old fences, so a new group need not wait for new ones.
        baseline = with_new_groups(run, scope, new, baseline)
        judged, notices = _on_baseline(run, extracted, data, baseline, others)
    fitted = {id(each.detector): each for each in _with_neighbours(run, extracted, data, judged, ordered)}
    drift, notices = None, [*reviews.notices(validated.plan.hidden), *notices]
    notices += [
        *spelling_notices(data.groups.keys),
        *(validated.checker.notices if validated.checker else ()),
    ]
    if baseline and baseline.basis and judged:
        drift, drift_notices = compare_with_baseline(run.outputs, data, baseline.description, judged)
        notices += drift_notices
    return Fitted(tuple(fitted[id(d)] for d in detectors), reviews, baseline, drift, tuple(notices))


def _rows_of_new_groups(data: Dataset, fitted: Sequence[FittedDetector]) -> Stream | None:
    """Return the rows of the groups that a borrowed fit lacks, if any of them is large enough to assess."""
    new: Bools = np.zeros(len(data.groups), bool)
    for each in fitted:
        if each.renumber is not None:
            new |= each.renumber < 0
    if not (data.group_sizes[new] >= data.min_group_size).any():
        return None
    rows = []
    for piece in data.snapshot.pieces:
        chosen, valid = new.take(data.group_numbers(piece), mode="clip"), data.valid(piece)
        rows.append(piece.first_row + np.flatnonzero(chosen if valid is None else chosen & valid))
    return replace(snapshot_stream(data.snapshot), only=np.concatenate(rows))


def _on_baseline(
    run: RunContext,
    extracted: Extracted,
    data: Dataset,
    baseline: ChosenBaseline | None,
    detectors: Sequence[Detector],
) -> tuple[list[FittedDetector], list[str]]:
    """Return the fits that the baseline gives, and a notice if any had to be made anew."""
    if baseline is None or baseline.basis is None or not detectors:
        return fit_detectors(data, detectors), []
    if isinstance(baseline.basis, Snapshot):
        return _on_rows(run, extracted, data, baseline.basis, detectors), []
    stored = list(zip(detectors, _stored_fits(run, data, baseline.basis, detectors), strict=True))
    fitted = [borrow(data, detector, s.fit, s.keys) for detector, s in stored if not s.is_outdated]
    if not (outdated := [detector for detector, s in stored if s.is_outdated]):
        return fitted, []
    folder = _folder_to_refit_on(baseline.basis, baseline.origin)
    if run.job.table.baseline is None and folder.rows < baseline.origin["rows"]:
        # That run was fitted on other partitions, which its folder lacks.
        scope = extracted.scope
        accepted = scope.accepted_rows(scope.partitions.accepted if scope.partitions else ())
        source = collect(accepted, scope.snapshot, run.work)
        fitted += _on_rows(run, extracted, data, source, outdated)
        rows = f"the {source.rows:,} rows of the accepted partitions"
    else:
        source = recorded_source(folder, run.work.scratch, checked=True)
        old = validate_rows(recorded_job(folder, contract=None), run.work, source, None).data
        fitted += _borrowed(data, fit_detectors(old, outdated))
        rows = f"the {folder.rows:,} rows that run {folder.manifest['run_id']} holds"
    methods = " and ".join(dict.fromkeys(detector.method.name for detector in outdated))
    notice = (
        f"The baseline's fit of {methods} is from another release, and this one cannot judge by it. "
        f"It was refitted on {rows}, so some flags may differ."
    )
    return sorted(fitted, key=lambda each: detectors.index(each.detector)), [notice]


def _folder_to_refit_on(supplier: Path, origin: FitOrigin) -> RunFolder:
    """Return the folder of the run that made the fits or, if that is gone, of the one that passed them on."""
    folder = original if (original := supplier.with_name(origin["run"])).is_dir() else supplier
    if problems := check_folder(folder, trimmed=True):
        raise InputError(f"The baseline in {folder} is damaged: {problems[0]}. Put back a copy of it.")
    return RunFolder(folder)


def _stored_fits(
    run: RunContext, data: Dataset, folder: Path, detectors: Sequence[Detector]
) -> list[StoredFit]:
    """Find each detector's fit among those of an earlier run."""
    stored, manifest = load_fits(folder), read_manifest(folder)
    problem = f"The baseline, run {manifest['run_id']}, does not fit this config: "
    advice = " Set them alike, or choose another baseline."
    group_by = data.group_keys.column_names
    if manifest["group_by"] != group_by:
        raise InputError(f"{problem}its `group_by` is {manifest['group_by']}.{advice}")
    for name in (*data.measures, *group_by):
        if manifest["config"]["derived"].get(name) != run.job.table.derived.get(name):
            raise InputError(f"{problem}it derives {name!r} in another way.{advice}")
    found = []
    for detector in detectors:
        settings = detector.method.model_dump(mode="json")
        alike = [
            e for e in stored if e.method.items() <= settings.items() and {*e.columns} == {*detector.columns}
        ]
        if not alike:
            has = "; ".join(f"{each.method['name']} on {', '.join(each.columns)}" for each in stored)
            wanted = f"{detector.method.name} on {', '.join(detector.columns)}"
            raise InputError(f"{problem}it has no {wanted} with these settings, only {has}.{advice}")
        found.append(alike[0])
    return found


def _with_neighbours(
    run: RunContext,
    extracted: Extracted,
    data: Dataset,
    judged: Sequence[FittedDetector],
    ordered: Sequence[Detector],
) -> list[FittedDetector]:
    """Fit the ordered methods, and show other fits this run's series. A series runs across partitions."""
    scope = extracted.scope
    borrowed = [each for each in judged if each.renumber is not None and each.detector.method.reach()]
    if not (data.order_by and (ordered or borrowed)):
        return list(judged)
    reach = max(detector.method.reach() for detector in (*ordered, *(each.detector for each in borrowed)))
    series = data
    if around := neighbouring_rows(scope, reach * len(data.groups)):
        # The rows to clean come first, so that they have the numbers by which these fits name them.
        rows = collect([snapshot_stream(scope.snapshot), *around], scope.snapshot, run.work)
        series = validate_rows(run.job, run.work, rows, extracted.settled_columns).data
    series = in_partition_order(series, scope)
    fitted = fit_detectors(series, ordered)
    updated = {
        id(each): replace(
            each, fit=each.detector.method.with_neighbours(each.fit, series, each.detector.columns)
        )
        for each in borrowed
    }
    return [
        *(updated.get(id(each), each) for each in judged),
        *(fitted if series is data else _borrowed(data, fitted)),
    ]


def _on_rows(
    run: RunContext, extracted: Extracted, data: Dataset, rows: Snapshot, detectors: Sequence[Detector]
) -> list[FittedDetector]:
    """Fit on other rows than `data`. They must meet the contract too."""
    other = validate_rows(run.job, run.work, rows, extracted.settled_columns).data
    return _borrowed(data, fit_detectors(other, detectors))


def _borrowed(data: Dataset, fitted: Sequence[FittedDetector]) -> list[FittedDetector]:
    return [borrow(data, each.detector, each.fit, each.keys) for each in fitted]
