"""Make the run folder appear, whole, with its entry in the record."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import yaml

from farout.context import RunContext, step
from farout.pipeline.outcome import Outcome
from farout.pipeline.steps.extract import Extracted
from farout.pipeline.steps.fit import Fitted
from farout.pipeline.steps.report import Reported
from farout.pipeline.steps.validate import Validated
from farout.plain import plain
from farout.schemas.record import RunFields
from farout.store.fits import StoredFit, save_fits
from farout.store.links import link_repeated_fits


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that knows NumPy's numbers, which a contract given in code may hold."""


_Dumper.add_multi_representer(object, lambda dumper, value: dumper.represent_data(plain(value)))


@step
def commit(
    run: RunContext, extracted: Extracted, validated: Validated, fitted: Fitted, reported: Reported
) -> Outcome:
    """Store what a replay needs, add the run to the record, and move its folder into place."""
    manifest = reported.manifest
    if run.stage:
        _write_inputs(run.stage.folder, extracted, validated, fitted)
        fields: RunFields = {
            **run.record_fields,
            **extracted.record_fields,
            **reported.record_fields,
            **(fitted.baseline.record_fields if fitted.baseline else RunFields()),
            "status": manifest["status"],
            "publishes": bool(run.job.table.publish),
            "fingerprint": manifest["source"]["fingerprint"],
            "rows": manifest["rows"],
            "flags": manifest["flags"],
            "fences": manifest["typical_fences"],
            "failed_gates": list(dict.fromkeys(g["name"] for g in manifest["gates"] if not g["passed"])),
        }
        if found := manifest["monitor"]:
            fields["incidents"] = {"error": found["errors"], "warning": found["warnings"]}
        run.stage.commit({**manifest, "timings": run.timings}, fields)
        link_repeated_fits(run.stage.target, run.work.scratch)
    return Outcome(
        run.job.name,
        run.run_id,
        manifest["status"],
        run.stage.target if run.stage else None,
        manifest["rows"],
        manifest["flags"],
        exit_status=int(manifest["status"] == "blocked"),
        notices=tuple(manifest["notices"]),
        incidents=tuple(manifest["monitor"]["incidents"] if manifest["monitor"] else ()),
    )


def _write_inputs(folder: Path, extracted: Extracted, validated: Validated, fitted: Fitted) -> None:
    inputs, scope = folder / "inputs", extracted.scope
    inputs.mkdir(exist_ok=True)
    if validated.checker and (contract := validated.checker.contract.plain) is not None:
        (inputs / "contract.yaml").write_text(yaml.dump(contract, Dumper=_Dumper, sort_keys=False), "utf-8")
    if scope.snapshot.rejects is not None:
        pq.write_table(scope.snapshot.rejects, inputs / "rejects.parquet")
    (inputs / "reviews.json").write_text(json.dumps(fitted.reviews.reviews), encoding="utf-8")
    fits = [
        StoredFit(
            each.detector.method.model_dump(mode="json"),
            each.detector.method.fit_version,
            each.detector.columns,
            each.fit,
            each.keys,
        )
        for each in fitted.detectors
    ]
    save_fits(folder, fits)
