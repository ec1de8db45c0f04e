"""Turn a run's failed gates into holds on its partitions, and say what is held."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import quote

from farout.context import RunContext
from farout.incremental.scope import Scope
from farout.incremental.source_partitions import SourcePartitions
from farout.reports.words import listing
from farout.schemas.manifest import Gate
from farout.schemas.record import Hold
from farout.store.ledger import WAITS, WHOLE, Ledger, Version
from farout.store.partitions import in_order


@dataclass(frozen=True)
class Holds:
    gates: list[Gate]
    """As given, except that a gate passes if an approval covers it."""
    held: dict[str, Hold]
    approved: dict[str, list[str]]
    """For each partition that is cleaned again unchanged: the gates that its approval covers."""


def decide_holds(gates: Sequence[Gate], scope: Scope, ledger: Ledger, cleaning: str) -> Holds:
    """A failed gate holds the partition that it names or, if it names none, all of the run's."""
    checksums = {label: contents["checksum"] for label, contents in scope.contents.items()}
    checksums = checksums if scope.partitions else {WHOLE: scope.snapshot.fingerprint}
    approved = {
        label: [name for name in version.approved if name != "max_age"]
        for label, checksum in checksums.items()
        if (version := ledger.accepted.get(label)) and version.approved
        if (version.contents.get("checksum"), version.entry.get("cleaning")) == (checksum, cleaning)
    }
    judged, held = list[Gate](), dict[str, Hold]()
    for gate in gates:
        labels = [] if gate["passed"] else [gate["partition"]] if "partition" in gate else list(checksums)
        failing = [label for label in labels if gate["name"] not in approved.get(label, ())]
        for label in failing:
            hold = held.setdefault(label, {"gates": [], "reasons": []})
            hold["gates"] = list(dict.fromkeys([*hold["gates"], gate["name"]]))
            hold["reasons"].append(gate["message"])
            if gate.get("retry"):
                hold["retry"] = True
        waived: Gate = {**gate, "passed": True, "message": f"{gate['message']} These rows were approved."}
        judged.append(waived if labels and not failing else gate)
    _hold_linked(held, scope)
    return Holds(judged, held, {label: names for label, names in approved.items() if label not in held})


def _hold_linked(held: dict[str, Hold], scope: Scope) -> None:
    """Hold the partitions that share rows with a held one: publishing one alone would lose or double them."""
    if not (held and scope.partitions):
        return
    for number, labels in enumerate(_linked_sets(scope)):
        if failing := in_order(labels & held.keys()):
            reason = f"It shares rows with partition {listing(failing)}, and waits for that."
            for label in labels:
                held.setdefault(label, {"gates": [WAITS], "reasons": [reason]})["link"] = number


def _linked_sets(scope: Scope) -> list[set[str]]:
    if scope.partitions and scope.partitions.is_recut and scope.partitions.ledger.current:
        return [set(scope.due)]
    neighbours = defaultdict[str, set[str]](set)
    for one, other in scope.departures.links:
        neighbours[one].add(other)
        neighbours[other].add(one)
    sets = []
    while neighbours:
        found, unvisited = set[str](), {min(neighbours)}
        while unvisited:
            found.add(label := unvisited.pop())
            unvisited |= neighbours.pop(label) - found
        sets.append(found)
    return sets


def end_vanished_holds(run: RunContext, ledger: Ledger, source: SourcePartitions) -> list[str]:
    """End the holds on partitions whose rows have been taken out of the source. Return a notice of that."""
    if run.job.table.incremental.merges or not source.labels:
        return []
    held = {label: ledger.held[label] for label in ledger.held.keys() - source.labels}
    gone = {label: v.run_id for label, v in held.items() if v.by and v.contents.get("in_source", True)}
    if not gone or any(version.by != source.by.recorded for version in held.values()):
        return []
    assert run.record
    run.record.append("withdrawal", run.job.name, partitions=gone, reason="It left the source.")
    ledger.catch_up(run.record, run.job.name)
    return [f"No longer held, as it has left the source: partition {listing(in_order(gone))}."]


def held_notice(table: str, held: Mapping[str, Version]) -> str:
    """Say what is held, and how to end the hold."""
    labels = in_order(held)
    first = next((held[label] for label in labels if not held[label].waits), held[labels[0]])
    what, option = "The table is", ""
    if first.by:
        what = f"Partition {labels[0]} is" if len(labels) == 1 else f"Partitions {listing(labels)} are"
        option = f" --partition {quote(first.label)}"
    return (
        f"{what} held. Run {first.run_id}: {first.reasons[0]} Correct the source, or let the rows through "
        f"with `farout approve {quote(table)}{option} --reviewer NAME --reason TEXT`."
    )
