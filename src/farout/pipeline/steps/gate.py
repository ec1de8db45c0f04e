"""Decide which of the run's partitions pass, and which are held."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from farout.cleaning.cleaned import Cleaned
from farout.cleaning.partition_counts import LoadCounts, count_partitions, count_run, repeated_keys
from farout.context import RunContext, step
from farout.incremental.holds import decide_holds, held_notice
from farout.incremental.scope import Scope
from farout.incremental.series_ends import unsettled_partition
from farout.pipeline.freshness import check_age
from farout.pipeline.limits import at_most, check_keys, check_load, check_loss, failed_or_nearest, result
from farout.pipeline.steps.compare import Compared
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.monitor import Monitored
from farout.schemas.manifest import Gate
from farout.schemas.record import RunFields
from farout.schemas.regression import Regression
from farout.schemas.table import Table
from farout.store.ledger import WHOLE, Ledger, count_rows

LISTED_FAILURES = 20
"""The most failures of one gate that a manifest lists. The record has them all."""


@dataclass(frozen=True)
class Gated:
    gates: list[Gate]
    record_fields: RunFields
    """Which partitions are held and why, and the contents of each."""

    @property
    def status(self) -> Literal["passed", "blocked"]:
        return "passed" if all(gate["passed"] for gate in self.gates) else "blocked"


@step
def gate(
    run: RunContext, extracted: Extracted, cleaned: Cleaned, compared: Compared, monitored: Monitored
) -> Gated:
    """Check each partition, or the whole table, against the config's limits.

    The run is blocked while anything of its table is held, though it publishes the partitions that pass.
    """
    table, scope, ledger = run.job.table, extracted.scope, extracted.ledger
    loads = _loads(table, scope, cleaned)
    gates = [*monitored.gates, *_check_loads(table, scope, cleaned, loads)]
    if cleaned.rows["source"]:
        gates += [
            *_verdicts(table, compared),
            *check_age(run, scope, cleaned.data),
            *_check_recut(table, scope, ledger),
        ]
    holds = decide_holds(gates, scope, ledger, extracted.record_fields.get("cleaning", ""))
    fields: RunFields = {"held": holds.held}
    if holds.approved:
        fields["approved"] = holds.approved
    gates = holds.gates
    if scope.partitions:
        treated = {label: load.treated for label, load in loads.items()}
        fields["contents"] = {
            label: {**contents, "treated": treated.get(label, 0)}
            for label, contents in scope.contents.items()
        }
        if unsettled := unsettled_partition(scope, cleaned):
            fields["contents"][unsettled]["unsettled"] = True
        earlier = {label: v for label, v in ledger.held.items() if v.by == scope.by.recorded}
        earlier = {label: version for label, version in earlier.items() if label not in scope.contents}
        gates = _summarised(gates)
        if earlier:
            gates.append(result("held", False, held_notice(run.job.name, earlier), len(earlier), 0))
    return Gated(gates, fields)


def _loads(table: Table, scope: Scope, cleaned: Cleaned) -> dict[str, LoadCounts]:
    """Count each partition that has rows. A source with none at all is one empty load."""
    if not (scope.by.column and scope.contents):
        return {WHOLE: count_run(cleaned)}
    if not cleaned.rows["source"]:
        return {}
    if len(scope.contents) == 1:
        loads = {scope.due[0]: count_run(cleaned)}
    else:
        limits = table.gates.model_dump(exclude_none=True)
        totals = any(name.startswith(("max_total_change", "max_impact_change")) for name in limits)
        loads = count_partitions(cleaned, scope.by, totals=totals)
    return {label: load for label, load in loads.items() if load.rows}  # a grand total alone is no load


def _check_loads(
    table: Table, scope: Scope, cleaned: Cleaned, loads: dict[str, LoadCounts]
) -> Iterator[Gate]:
    found = {label: check_load(table, loads[label]) if label in loads else [] for label in scope.due or loads}
    if table.key and (table.publish or table.gates.max_repeated_keys is not None) and cleaned.rows["source"]:
        for label, each in _check_keys(table, scope, cleaned):
            found[label].append(each)
    for label, contents in scope.contents.items() if scope.by.column else ():
        lost, shortfall = scope.departures.lost[label], contents.get("shortfall", 0)
        if lost:
            before = max(contents["rows"] + shortfall, scope.departures.before[label])
            found[label] += check_loss(table, max(lost, shortfall), before)
    for label, gates in found.items():
        for each in gates:
            yield {**each, "partition": label} if scope.by.column and scope.contents else each


def _check_recut(table: Table, scope: Scope, ledger: Ledger) -> Iterator[Gate]:
    """Check that a table which is no longer cut or merged as before keeps its earlier rows."""
    had_partitions = any("partitions" in version.entry for version in ledger.accepted.values())
    if had_partitions and (scope.partitions is None or scope.partitions.is_recut):
        before = count_rows(ledger.accepted.values())
        if before > scope.snapshot.rows and not scope.departures.lost:
            yield from check_loss(table, before - scope.snapshot.rows, before)


def _check_keys(table: Table, scope: Scope, cleaned: Cleaned) -> Iterator[tuple[str, Gate]]:
    """Where two partitions have a key, the one that has had it all along is not at fault."""
    counts, crossing, unchanged = Counter[str](), set[str](), scope.unchanged
    for labels in repeated_keys(cleaned, scope.by):
        newcomers = [label for label in labels if label not in unchanged]
        counts.update(newcomers or labels)
        crossing.update(labels if len(set(labels)) > 1 else ())
    for label, count in counts.items():
        found = check_keys(table, count)
        yield label, {**found, "retry": True} if label in crossing else found


def _summarised(gates: list[Gate]) -> list[Gate]:
    """Keep each gate's failures or, if it has none, the partition that comes nearest to its limit."""
    by_name = defaultdict[str, list[Gate]](list)
    for each in gates:
        by_name[each["name"]].append(each)
    kept = [each for alike in by_name.values() for each in failed_or_nearest(alike)[:LISTED_FAILURES]]
    return [
        {**each, "message": f"Partition {each['partition']}: {each['message']}"}
        if "partition" in each
        else each
        for each in kept
    ]


def _verdicts(table: Table, compared: Compared) -> Iterator[Gate]:
    if (limit := table.gates.max_heterogeneous) is None:
        return
    verdicts = [
        entry["verdict"] if _is_undecided(entry) else "homogeneous" for entry in compared.regressions.entries
    ]
    count, unknown = verdicts.count("heterogeneous"), verdicts.count("not_assessed")
    if unknown == len(verdicts):
        message = "No model could be assessed, so it is not known whether the flagged rows matter."
        yield result("max_heterogeneous", False, message, None, limit)
        return
    finding = f"{count:,} of {len(verdicts):,} regressions are heterogeneous"
    yield at_most(
        "max_heterogeneous", count, limit, finding + (f" and {unknown:,} not assessed" * bool(unknown))
    )


def _is_undecided(regression: Regression) -> bool:
    """A model with no flagged row is not assessed, but only because there is nothing to compare."""
    fits = regression["fits"]
    return not 0 < fits["with"]["n"] == fits["without"]["n"]
