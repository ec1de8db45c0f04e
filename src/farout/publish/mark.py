"""The lines in a target's comment or metadata that say whose it is, and which publication it holds."""

from __future__ import annotations

import re
from dataclasses import dataclass

from farout.store.ledger import Publication

_MARK = re.compile(
    r"^Published by farout: table (.+), run (\S+)$"
    r"(?:\nFrom the record: partitions (\d+), reviews (\d+)(?:, state (\w+))?$)?",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Mark:
    table: str
    run_id: str
    partitions: int = 0
    reviews: int = 0
    """With `partitions`: what a run from another output folder would undo."""
    state: str | None = None

    @classmethod
    def of(cls, table: str, publication: Publication, reviews: int) -> Mark:
        partitions = len(publication.suppliers) if publication.by else 0
        return cls(table, publication.run_id, partitions, reviews, publication.state)

    @classmethod
    def find(cls, comment: str) -> Mark | None:
        found = _MARK.search(comment)
        return cls(found[1], found[2], int(found[3] or 0), int(found[4] or 0), found[5]) if found else None

    def names(self, publication: Publication | None) -> bool:
        """Return whether it is the mark of this publication. Release 0.4 wrote no state."""
        if publication is None:
            return False
        return self.run_id == publication.run_id and self.state in (None, publication.state)

    def added_to(self, comment: str) -> str:
        """Return the comment with this mark in place of any earlier one."""
        lines = [
            _MARK.sub("", comment).strip(),
            f"Published by farout: table {self.table}, run {self.run_id}",
        ]
        if self.partitions or self.reviews:
            state = f", state {self.state}" if self.state else ""
            lines.append(f"From the record: partitions {self.partitions}, reviews {self.reviews}{state}")
        return "\n".join(lines).strip()
