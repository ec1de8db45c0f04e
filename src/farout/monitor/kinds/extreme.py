"""`shift`, by the table's own methods: most of a measure's cells are `extreme`.

Fences may be fitted to later loads too. So this check runs only on a load that can be held, where it keeps a
treatment from rewriting a whole load.
"""

from collections.abc import Iterator

from farout.monitor.history import FEWEST_VALUES, Evidence
from farout.monitor.incident import Incident
from farout.reports.words import percent


def check(evidence: Evidence) -> Iterator[Incident]:
    now = evidence.now
    # After an approved change, the fences lag behind until they are fitted again.
    before = evidence.past[-1].extreme if evidence.past else {}
    for name, share in now.extreme.items():
        if (
            share > 0.5
            and share * now.rows >= FEWEST_VALUES
            and before.get(name, 0) < 0.25
            and not evidence.explained(name)
        ):
            message = (
                f"{percent(share)} of the {now.rows:,} values of {name} are extreme. "
                "The load is probably wrong as a whole, or the fences no longer suit it."
            )
            yield Incident("shift", "error", message, round(share * now.rows), share, 0.0, name)
