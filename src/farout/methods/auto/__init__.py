"""The default method: a cell is flagged when a mistake explains its value better than chance does.

The fit (`table.fit`): `habits`, `digits` and `groups` describe each column; `alone` models it by its groups;
`echo` looks for one fault in many cells; `relations` and `regression` add the row's other measures;
`learning` repeats `blame` and `calibration`.
The score (`table.score`): `blame` weighs the `mistakes` against each `model`; `second_opinion` reviews the
doubted cells with `networks`, by their `cues` and their `company`; `explanation` makes the flags.
"""

from farout.methods.auto.method import Auto

__all__ = ["Auto"]
