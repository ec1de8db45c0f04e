"""What a partitioned table's target should hold, worked out on plain dictionaries.

A row is `(day, x, note)`, and a table or a partition maps ids to rows. An `x` over 100 is blanked.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Version:
    rows: dict
    corrections: dict
    shortfall: int = 0
    approved: frozenset = frozenset()

    def treated(self):
        return {
            key: (day, self.corrections.get((key, x), x if x <= 100 else None), str(note))
            for key, (day, x, note) in self.rows.items()
        }


NOTHING = Version({}, {})


@dataclass
class TableModel:
    merges: bool
    accepted: dict = field(default_factory=dict)
    held: dict = field(default_factory=dict)
    """By day: the version, the gates that it failed, and the days that go together with it."""
    published: dict = field(default_factory=dict)
    earlier: list = field(default_factory=list)
    corrections: dict = field(default_factory=dict)
    """The new value, by id and old value."""
    reviewed: set = field(default_factory=set)

    def target(self):
        return sorted((key, *row) for each in self.published.values() for key, row in each.treated().items())

    def run(self, source, *, force=False):
        days = {day for day, _, _ in source.values()}
        proposed = {day: self._rows(day, source, days) for day in {*days, *self._known()}}
        due = {day for day, rows in proposed.items() if rows != self.accepted.get(day, NOTHING).rows}
        due |= self.reviewed | self.held.keys() & days | (self._all_if_merging(days) if force else set())
        due |= {day for day, hold in self.held.items() if self.merges or len(hold[2]) > 1}
        due = self._with_rolled_back(due, source)
        self.held = {}
        place = {key: day for day in due for key in proposed[day]}
        judged = {day: self._judge(day, proposed[day], place) for day in due}
        together = {day: {day} for day in due}
        for day in due:
            for key in {*self.accepted.get(day, NOTHING).rows, *self.published.get(day, NOTHING).rows}:
                joined = together[day] | together[place.get(key, day)]
                together |= dict.fromkeys(joined, joined)
        for day, (version, failed) in judged.items():
            if any(judged[other][1] for other in together[day]):
                self.held[day] = version, failed, together[day]
            else:
                self._accept(day, version)

    def approve(self, days):
        for day in days:
            version, failed, _ = self.held.pop(day)
            self._accept(day, Version(version.rows, version.corrections, version.shortfall, failed))

    def _known(self):
        return {*self.accepted, *self.held, *self.published}

    def _all_if_merging(self, days):
        return {*days, *self.accepted} if self.merges else days

    def _rows(self, day, source, days):
        fresh = {key: row for key, row in source.items() if row[0] == day}
        if day in days and not self.merges:
            return fresh
        old = self.held[day][0] if self.merges and day in self.held else self.accepted.get(day, NOTHING)
        return {key: row for key, row in old.rows.items() if key not in source} | fresh

    def _with_rolled_back(self, due, source):
        """A day that was rolled back stays so, unless it shares a row with one that is cleaned."""
        back = {day for day in self._known() if self.published.get(day) is not self.accepted.get(day)}

        def keys(day):
            return {*self.accepted.get(day, NOTHING).rows, *self.published.get(day, NOTHING).rows}

        while True:
            cleaned = {key for key, row in source.items() if row[0] in due}
            cleaned = cleaned.union(*map(keys, due & back))
            if not (more := {day for day in back - due if keys(day) & cleaned}):
                return due
            due = due | more

    def _judge(self, day, rows, place):
        old = self.accepted.get(day, NOTHING)
        lost = sum(key not in place for key in old.rows)
        moved = sum(place.get(key, day) != day for key in old.rows)
        shortfall = max((0 if old.approved else old.shortfall) + len(old.rows) - moved - len(rows), 0)
        corrections = {(key, x): new for (key, x), new in self.corrections.items() if key in rows}
        changed = sum(x > 100 and (key, x) not in corrections for key, (_, x, _) in rows.items())
        failed = {"changed"} if changed > 0.05 * len(rows) else set()
        gone, before = max(lost, shortfall), max(len(rows) + shortfall, len(old.rows))
        if lost and gone > min(10, before / 2) and gone > 0.05 * before:
            failed.add("lost")
        approved = old.approved if rows == old.rows else frozenset()
        return Version(rows, corrections, shortfall, approved), frozenset(failed - approved)

    def _accept(self, day, version):
        self.reviewed.discard(day)
        for versions in (self.accepted, self.published):
            versions.pop(day, None)
            versions |= {day: version} if version.rows else {}
