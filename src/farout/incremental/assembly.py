"""Assemble the rows of the partitions that a run cleans.

A partition's rows are the source's. If the source lacks the partition, or is merged, they also include the
rows of its last version whose keys the source does not have. So each version is a whole partition, and the
published table is simply one version of each.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from farout.engine.snapshot import Snapshot
from farout.errors import InputError
from farout.incremental.due import Comparison
from farout.incremental.keys import Departures, Key, KeyIndex, departures
from farout.incremental.moved import moved_partitions
from farout.incremental.scope import Scope
from farout.incremental.streams import Stream, collect, snapshot_stream
from farout.incremental.survey import Survey, combined
from farout.schemas.record import PartitionContents
from farout.stats.arrays import Bools
from farout.stats.hashing import Hashes
from farout.store.history import folder_of
from farout.store.ledger import Version
from farout.store.partitions import in_order


def assemble(state: Comparison, due: set[str]) -> Scope:
    """Return the rows of the due partitions, and of those that rows have moved from."""
    source, work = state.source, state.run.work
    if not due:
        return Scope(source.snapshot, source.snapshot, state)
    key = Key.of(state.run.job.table, source.snapshot.schema) if source.labels else None
    fresh, due = _with_former_holders(state, key, due)
    # A key that includes the partition column cannot follow a row to another partition.
    moves = Departures() if key and source.by.column not in key.columns else _keyless_moves(state, fresh, due)
    due = due | moves.moved.keys()
    carried = _carried_rows(state, key, fresh, due - moves.moved.keys())
    if carried or not due & state.in_source <= source.labels_read:
        snapshot = collect([*fresh, *carried], source.snapshot, work)
        totals = combined(source.surveyor.pieces(snapshot))
        if not state.merges:  # carried rows may have widened a column's type, which changes its hashes
            totals |= {label: source.totals[label] for label in due & source.labels_read}
    else:
        snapshot = _joined(state, fresh, due)
        totals = {label: source.totals[label] for label in due & state.in_source}
    totals = {label: totals.get(label, [0, 0]) for label in in_order({*due, *totals})}
    left = _departures(state, key, snapshot, totals, moves)
    contents = {label: _contents(state, label, total, left) for label, total in totals.items()}
    return Scope(source.snapshot, source.repeats.rejecting(snapshot, source.by, work), state, contents, left)


def _with_former_holders(state: Comparison, key: Key | None, due: set[str]) -> tuple[list[Stream], set[str]]:
    """Add each partition that has had one of the due rows' keys. Return the source's rows of them all."""
    by, fresh, added = state.source.by, list[Stream](), due
    versions = (*state.accepted.values(), *state.held.values(), *state.rolled_back.values())
    while added:
        new = state.source.streams(added & state.in_source) if added & state.in_source else []
        fresh += new
        others = [version for version in versions if version.label not in due]
        if not (key and others) or by.column in key.columns:
            break
        # A rollback may have undone a move. Ending it for one partition must end it for the other too.
        restored = added.intersection(state.ledger.rolled_back)
        keys = KeyIndex.of(key, by, [*new, *state.stored([v for v in versions if v.label in restored])])
        added = state.with_linked(keys.holders(state.record, others)) - due
        due = due | added
    return fresh, due


def _keyless_moves(state: Comparison, fresh: Sequence[Stream], due: set[str]) -> Departures:
    gone = {label: state.accepted[label] for label in state.vanished if label not in state.ledger.aged_out}
    gone |= {label: version for label, version in state.rolled_back.items() if label not in state.in_source}
    if state.merges or not (gone and fresh):
        return Departures()
    live = state.accepted | state.rolled_back
    live = {label: live[label] for label in live.keys() & due & state.in_source}
    vanished, before = state.stored(list(gone.values())), state.stored(list(live.values()))
    other = state.stored(
        [state.accepted[label] for label in in_order(state.accepted.keys() & state.in_source - due)[-1:]]
    )
    return moved_partitions(state.source.by, vanished, fresh, before, other, state.source.labels[0])


def _carried_rows(state: Comparison, key: Key | None, fresh: Sequence[Stream], due: set[str]) -> list[Stream]:
    """Return the rows of earlier versions that stay, although the source does not have them."""
    by = state.source.by
    streams = state.stored(_versions_to_carry(state, due), checked=True)
    streams = [stream for stream in streams if stream.has(by.columns)]
    if state.is_recut and not state.merges:
        streams = [
            stream.where(lambda table: ~by.within(table, state.in_source), by.columns) for stream in streams
        ]
    if not (key and streams):
        return streams
    keys, hashes = KeyIndex.of(key, by, fresh), [np.empty(0, np.uint64)]
    if len(keys.hashes) < sum(state.source.totals.get(label, [0])[0] for label in due):
        tables = (table for stream in fresh for table in stream.tables())
        hashes += [state.source.surveyor.hashes(table)[key.hashes(table) == 0] for table in tables]
    keyless = np.concatenate(hashes)
    columns = None if len(keyless) else key.columns
    return [stream.where(partial(_stays, state, keys, keyless), columns) for stream in streams]


def _stays(state: Comparison, keys: KeyIndex, keyless: Hashes, table: pa.Table) -> Bools:
    """Return the rows that no row of the source replaces. One with a NULL key goes only for an equal row."""
    stays = ~keys.has(table)
    return stays & ~np.isin(state.source.surveyor.hashes(table), keyless) if len(keyless) else stays


def _versions_to_carry(state: Comparison, due: set[str]) -> list[Version]:
    ledger = state.ledger
    if state.merges:  # held rows are carried too, since the source may never have them again
        if state.is_recut:
            return list((state.held or ledger.latest).values())
        latest = {label: each for label, each in (ledger.accepted | ledger.held).items() if label in due}
        for version in latest.values():
            if not (folder := folder_of(state.record, version.entry)).is_dir():
                raise InputError(
                    f"The rows to merge into are in {folder}, which is gone. Put back a copy of it, or set "
                    "`incremental.strategy` to `replace` for one run."
                )
        return list(latest.values())
    if state.is_recut:
        return _present(state, ledger.accepted) if ledger.by else []
    return [state.accepted[label] for label in due - state.in_source if label in state.accepted]


def _present(state: Comparison, versions: dict[str, Version]) -> list[Version]:
    return [each for each in versions.values() if folder_of(state.record, each.entry).is_dir()]


def _joined(state: Comparison, fresh: Sequence[Stream], due: set[str]) -> Snapshot:
    read = state.source.snapshot
    # Many small files are quicker to clean once they are joined.
    if due >= state.source.labels_read and len(read.pieces) <= max(16, read.rows // 20_000):
        return read
    return collect(fresh, read, state.run.work)


def _departures(
    state: Comparison, key: Key | None, snapshot: Snapshot, totals: Survey, moves: Departures
) -> Departures:
    """Count the rows that have left each partition since its accepted version."""
    by, ledger = state.source.by, state.ledger
    if state.is_recut:
        changed = _present(state, ledger.accepted) if ledger.by and by.column else []
    else:
        changed = [
            each for label, each in state.accepted.items() if totals.get(label, each.totals) != each.totals
        ]
    restored = [each for label, each in state.rolled_back.items() if label in totals]
    if not (changed or restored):
        return moves
    before = [stream for stream in state.stored(changed) if stream.has(by.columns)]
    if key is None:
        counts = by.count(table for stream in before for table in stream.tables(by.columns))
        now = Counter({label: rows for label, (rows, _) in totals.items()})
        return replace(moves, lost=counts - now - moves.moved, before=counts)
    keys = KeyIndex.of(key, by, [snapshot_stream(snapshot)])
    found = departures(keys, by, before)
    links = found.links | moves.links | departures(keys, by, state.stored(restored)).links
    return Departures(found.lost - moves.moved, found.moved + moves.moved, found.before, links)


def _contents(state: Comparison, label: str, totals: list[int], left: Departures) -> PartitionContents:
    rows, checksum = totals
    contents: PartitionContents = {"rows": rows, "checksum": f"{checksum:016x}"}
    if reviews := len(state.reviews(label)):
        contents["reviews"] = reviews
    if label not in state.in_source:
        contents["in_source"] = False
    # Small losses add up, as when an hourly run reads the last seven days. An approval settles them.
    if (old := state.accepted.get(label)) and old.rows is not None:
        earlier = 0 if old.approved else old.contents.get("shortfall", 0)
        if (shortfall := earlier + old.rows - left.moved[label] - rows) > 0:
            contents["shortfall"] = shortfall
    return contents
