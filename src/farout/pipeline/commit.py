"""Step 8: make the run folder appear, whole, with its entry in the record."""

import json

import numpy as np
import pyarrow.parquet as pq
import yaml

from farout.engine.outputs import Outputs
from farout.pipeline.manifest import manifest, opening
from farout.pipeline.run import Outcome, Run, step
from farout.plain import plain
from farout.store.fits import StoredFit, save_model


class _Dumper(yaml.SafeDumper):
    """A contract given in code may hold NumPy's numbers, which YAML does not know."""


_Dumper.add_multi_representer(object, lambda dumper, value: dumper.represent_data(plain(value)))


@step
def commit(run: Run) -> None:
    path = head = None
    if run.stage:
        _write_inputs(run)
        fields = opening(run) | run.recorded
        fields |= {"status": run.status, "fingerprint": run.snapshot.fingerprint}
        fields |= {"rows": run.applied.rows, "flags": run.applied.flags}
        described = manifest(run)
        fields["fences"] = described["typical_fences"] = _typical_fences(run)
        fields["failed_gates"] = [gate["name"] for gate in run.gates if not gate["passed"]]
        del fields["config"]  # the manifest has it
        head = run.stage.commit(described, fields)["hash"]
        path = run.folder = run.stage.target
        run.outputs = Outputs(path)
    rows, flags, exit_status = run.applied.rows, run.applied.flags, int(run.status == "blocked")
    run.outcome = Outcome(
        run.job.name, run.run_id, run.status, path, rows, flags, None, exit_status, head, tuple(run.notices)
    )


def _write_inputs(run: Run) -> None:
    assert run.folder
    inputs = run.folder / "inputs"
    inputs.mkdir(exist_ok=True)
    if run.checker and (contract := run.checker.contract.plain) is not None:
        (inputs / "contract.yaml").write_text(yaml.dump(contract, Dumper=_Dumper, sort_keys=False), "utf-8")
    if run.snapshot.rejects is not None:
        pq.write_table(run.snapshot.rejects, inputs / "rejects.parquet")
    for name, data in (run.inputs | {"reviews.json": run.reviews}).items():
        (inputs / name).write_text(json.dumps(data), encoding="utf-8")
    fits = [
        StoredFit(each.detector.method.model_dump(mode="json"), each.detector.columns, each.fit, each.keys)
        for each in run.fitted
    ]
    save_model(run.folder, fits)


def _typical_fences(run: Run) -> dict[str, list[float | None]]:
    """Per column, the median over the groups of each inner fence. A table's history is drawn from these."""
    typical: dict[str, list[float | None]] = {}
    for each in run.fitted:
        for column, fences in each.fit.fences.items():
            finite = [bound[np.isfinite(bound)] for bound in (fences.lower, fences.upper)]
            if column not in typical and any(map(len, finite)):
                typical[column] = [
                    float(np.quantile(b, 0.5, method="lower")) if len(b) else None for b in finite
                ]
    return typical
