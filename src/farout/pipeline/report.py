"""Step 7: write the report."""

from copy import copy
from typing import Any

from farout.analysis.sensitivity import sensitivity
from farout.engine.elsewhere import on_a_worker
from farout.pipeline.manifest import manifest
from farout.pipeline.run import Options, Run, step
from farout.plain import plain

_CHARTED_COLUMNS, _TIMED_COLUMNS = 200, 12
_FLAGS, _UNASSESSED, _IMPACT_GROUPS = 300, 100, 20


def render(run: Run) -> str:
    """The report's HTML. A worker makes it, since that takes every flag."""
    sensitivity(run)
    findings = copy(run)
    findings.options, findings.stage, findings.partitions, findings.reference = Options(), None, None, None
    return on_a_worker(run.work, _render, findings, plain(manifest(run)))


def _render(run: Run, described: dict[str, Any]) -> str:
    # Imported here, since a `farout.clean` that nobody looks at never needs them.
    from farout.analysis.evidence.boxes import box_plots
    from farout.analysis.evidence.flags import Survey
    from farout.analysis.evidence.impact import impact_by_group
    from farout.analysis.evidence.listed import largest_unassessed, worst_flags
    from farout.analysis.evidence.scatters import joint_scatters, model_scatters
    from farout.analysis.evidence.timelines import time_plots
    from farout.reports.brief import Brief
    from farout.reports.content import Content
    from farout.reports.page import report_page

    brief = Brief(described, run.regression)
    survey = Survey.of(run.data, brief.ranked(_CHARTED_COLUMNS), _FLAGS)
    content = Content(
        brief.manifest,
        run.profile,
        run.regression,
        run.sensitivity,
        boxes=plain(box_plots(run, survey)),
        timelines=plain(time_plots(run, survey, brief.ranked(_TIMED_COLUMNS))),
        clouds=joint_scatters(run),
        scatters=model_scatters(run),
        flags=worst_flags(run.data, run.plan, survey.worst),
        unassessed=largest_unassessed(run.data, run.plan, _UNASSESSED),
        impact=impact_by_group(run, _IMPACT_GROUPS),
    )
    return report_page(content)


@step
def report(run: Run) -> None:
    if run.folder:
        (run.folder / "report.html").write_text(render(run), encoding="utf-8")
