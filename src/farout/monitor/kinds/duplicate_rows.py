"""`duplicate_rows`: far more rows occur twice than ever did."""

import math
from collections.abc import Iterator

from farout.monitor.history import FEWEST_VALUES, Evidence
from farout.monitor.incident import Incident
from farout.reports.words import percent


def check(evidence: Evidence) -> Iterator[Incident]:
    now = evidence.now
    if evidence.has_error("constant", "nulls"):  # which make rows alike
        return
    for way, how in enumerate(("", " but for their ids")):
        share = now.repeats[way]
        if (copies := round(now.rows * share / (1 + share))) < FEWEST_VALUES:
            continue
        past = sorted(each.repeats[way] for each in evidence.past)
        usual, most = past[len(past) // 2], past[-1]
        # A repeat in a sample stands for several, and a short history understates what chance can do.
        noise = math.sqrt(max(most * (1 - most), 1 / now.sampled) * now.rows) / now.sampled
        margin = 0.01 + 2 * noise + min(most, 0.15) + 0.1 * (not evidence.enough)
        # Where many rows are alike by chance, more are on a busy day, but never all of them.
        if (share > 0.99 and most < 0.8) or (share > most + margin and most < 0.3):
            message = (
                f"{percent(share)} of the distinct rows occur more than once{how}, against a usual "
                f"{percent(usual)}. Rows were probably loaded twice, or multiplied by a join."
            )
            yield Incident("duplicate_rows", "error", message, copies, share, usual)
            return
