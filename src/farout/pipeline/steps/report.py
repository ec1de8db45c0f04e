"""Describe the run, as a manifest and as an HTML page."""

from dataclasses import dataclass

from farout.context import RunContext, step
from farout.engine.outputs import Outputs
from farout.pipeline.steps.compare import Compared
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.fit import Fitted
from farout.pipeline.steps.gate import Gated
from farout.pipeline.steps.manifest import describe_run
from farout.pipeline.steps.monitor import Monitored
from farout.pipeline.steps.validate import Validated
from farout.plain import plain
from farout.schemas.manifest import Manifest
from farout.schemas.record import RunFields

_CHARTED_COLUMNS, _TIMED_COLUMNS = 200, 12
_FLAGS, _UNASSESSED, _IMPACT_GROUPS, _COUNTED_GROUPS = 300, 100, 20, 1000


@dataclass(frozen=True)
class Reported:
    manifest: Manifest
    record_fields: RunFields
    """What the gates found of each partition, which is too much for the manifest."""


@step
def report(
    run: RunContext,
    extracted: Extracted,
    validated: Validated,
    fitted: Fitted,
    compared: Compared,
    monitored: Monitored,
    gated: Gated,
) -> Reported:
    """Build the manifest, and write `report.html`."""
    manifest = describe_run(run, extracted, validated, fitted, compared.cleaned, monitored, gated)
    if run.folder:
        page = run.work.run_on_worker(render, manifest, compared, run.outputs)  # it reads every flag
        (run.folder / "report.html").write_text(page, encoding="utf-8")
    return Reported(manifest, gated.record_fields)


def render(manifest: Manifest, compared: Compared, outputs: Outputs) -> str:
    """Return the report's HTML."""
    # Imported here, since a `farout.clean` that nobody looks at never needs them.
    from farout.analysis.evidence.boxes import box_plots
    from farout.analysis.evidence.flags import FlagSummary
    from farout.analysis.evidence.impact import impact_by_group
    from farout.analysis.evidence.listed import flags_by_group, largest_unassessed, worst_flags
    from farout.analysis.evidence.scatters import joint_scatters, model_scatters
    from farout.analysis.evidence.timelines import time_plots
    from farout.reports.brief import Brief
    from farout.reports.content import Content
    from farout.reports.page import report_page

    cleaned, regressions = compared.cleaned, compared.regressions
    brief = Brief(
        plain(manifest),
        entries := [dict(entry) for entry in regressions.entries],
        compared.sensitivity.summary,
    )
    flags = FlagSummary.of(cleaned, brief.ranked(_CHARTED_COLUMNS), _FLAGS)
    content = Content(
        brief.manifest,
        compared.profile,
        entries,
        compared.sensitivity.summary,
        boxes=plain(box_plots(cleaned, compared.profile, flags)),
        timelines=plain(time_plots(cleaned, flags, brief.ranked(_TIMED_COLUMNS))),
        clouds=joint_scatters(cleaned),
        scatters=model_scatters(cleaned, regressions, compared.sensitivity),
        flags=worst_flags(cleaned, flags),
        flags_by_group=flags_by_group(cleaned.data, flags, _COUNTED_GROUPS),
        unassessed=largest_unassessed(cleaned, _UNASSESSED),
        impact=impact_by_group(cleaned, _IMPACT_GROUPS),
        loads=(outputs.read("loads"), outputs.read("incidents")),
        stored=outputs.folder is not None,
    )
    return report_page(content)
