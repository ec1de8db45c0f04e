"""Keep work that streams a whole table off the flow's own process, where there is a cluster."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import call
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from farout.engine.workspace import Workspace

P = ParamSpec("P")
R = TypeVar("R")


def on_a_worker(work: Workspace, function: Callable[P, R], *arguments: P.args, **keys: P.kwargs) -> R:
    """Call a function as one piece of work. Like any piece, it may be done again if its worker dies."""
    result: R = work.map(call, [partial(function, *arguments, **keys)])[0]
    return result
