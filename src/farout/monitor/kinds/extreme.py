"""`shift`, by the table's own methods: most of a measure's cells are `extreme`.

Fences may be fitted to later loads too. So this check runs only on a load that can be held, where it keeps a
treatment from rewriting a whole load.
"""

from collections.abc import Iterator, Sequence

from farout.monitor.history import FEWEST_VALUES
from farout.monitor.incident import Incident
from farout.monitor.summary import Summary
from farout.reports.words import percent


def check(now: Summary, found: Sequence[Incident]) -> Iterator[Incident]:
    explained = {each.column for each in found if each.level == "error"}
    for name, share in now.extreme.items():
        if share > 0.5 and share * now.rows >= FEWEST_VALUES and name not in explained:
            message = (
                f"{percent(share)} of the {now.rows:,} values of {name} are extreme. "
                "The load is probably wrong as a whole, or the fences no longer suit it."
            )
            yield Incident("shift", "error", message, round(share * now.rows), share, 0.0, name)
