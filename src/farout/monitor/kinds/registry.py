"""The checks, in the order that they run, which is also the order of their findings' likelihood.

A check reads `evidence.found`, and keeps quiet about what an earlier one has explained. To add a kind of
incident, write a module with a `check(evidence)` and give it a line here.
"""

from collections.abc import Callable, Iterable

from farout.monitor.history import Evidence
from farout.monitor.incident import Incident
from farout.monitor.kinds import (
    constant,
    duplicate_rows,
    groups,
    missing_rows,
    nulls,
    scale,
    shift,
    stale,
    swapped_columns,
)

Check = Callable[[Evidence], Iterable[Incident]]

CHECKS: tuple[Check, ...] = (
    stale.check,
    swapped_columns.check,
    nulls.check,
    constant.check,
    duplicate_rows.check,
    groups.check,
    missing_rows.check,
    scale.check,
    shift.check,
)
