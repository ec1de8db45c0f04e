import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import farout
from farout.context import Options
from farout.engine.outputs import Outputs
from farout.errors import TransientError
from farout.pipeline.request import RunRequest
from farout.pipeline.runner import running
from farout.sources import extract as sources
from farout.store.record import Record
from tests.flows.support import STEPS, eventually, write_config
from tests.monitor.feed import KEYS, feed, in_cents


def last_run(folder, table="sales"):
    return Record(folder / "farout-runs").entries(table, "run")[-1]


def test_each_step_is_a_task_and_the_outputs_are_those_of_a_direct_run(server, tmp_path):
    config = write_config(tmp_path, app_sales={"group_by": "os", "treat": "cap"})
    (outcome,) = farout.flows.clean_tables(config)
    (direct,) = RunRequest(str(config), output=str(tmp_path / "direct")).run_directly()
    assert outcome.flags == {"outlier": 0, "extreme": 2}
    for name in ("treated", "changes"):
        assert Outputs(outcome.path).read(name) == Outputs(direct.path).read(name)

    entry = last_run(tmp_path, "app_sales")
    tasks = [(task["name"], task["state_name"]) for task in server.tasks(entry["flow_run_id"])]
    assert tasks == [(f"{step} app_sales", "Completed") for step in STEPS]
    assert "revenue" in server.api("GET", "/artifacts/farout-app-sales-findings/latest")["data"]
    assert entry["hash"] in server.api("GET", "/artifacts/farout-app-sales-record/latest")["data"]


def test_each_task_names_the_tasks_that_fed_it_and_logs_what_it_found(server, tmp_path):
    from farout.flows.server.internals import flush

    farout.flows.clean_tables(write_config(tmp_path, drawn={"treat": "cap"}))
    flush()
    flow_run_id = last_run(tmp_path, "drawn")["flow_run_id"]
    tasks = server.tasks(flow_run_id)
    names = {task["id"]: task["name"].split()[0] for task in tasks}
    fed = {names[t["id"]]: {names[i["id"]] for ids in t["task_inputs"].values() for i in ids} for t in tasks}
    assert (fed["extract"], fed["apply"], fed["publish"]) == (set(), {"validate", "fit"}, {"commit"})
    assert fed["announce"] == {"publish"}
    logs = server.api("POST", "/logs/filter", {"logs": {"flow_run_id": {"any_": [flow_run_id]}}})
    found = "Flagged 2 extreme and 0 outliers, changed 1 cell and quarantined 0 rows."
    assert [names[log["task_run_id"]] for log in logs if log["message"] == found] == ["apply"]


@pytest.mark.filterwarnings("ignore:.*without a flow run id")
def test_a_task_runs_alone(server, tmp_path):
    from farout.tasks.steps import extract, validate

    (job,) = RunRequest(str(write_config(tmp_path, alone={"group_by": "os"}))).jobs()
    with running(replace(job, output=None), Options()) as run:
        assert validate(run, extract(run)).data.group_sizes.tolist() == [100, 100]


@pytest.mark.parametrize(("error", "attempts", "status"), [(TransientError, 2, 0), (ValueError, 1, 3)])
def test_only_a_transient_error_is_retried(server, cli, tmp_path, monkeypatch, error, attempts, status):
    calls, real = [], sources.extract

    def flaky(*arguments, **keys):
        calls.append(1)
        if len(calls) == 1:
            raise error("the file is locked")
        return real(*arguments, **keys)

    monkeypatch.setattr(sources, "extract", flaky)
    write_config(tmp_path, once={})
    assert cli("run")[0] == status
    assert len(calls) == attempts


def test_one_table_does_not_stop_the_others_and_the_worst_decides(server, cli, tmp_path):
    write_config(tmp_path, lost={"source": "lost.parquet"}, held={"gates": {"max_flagged": 0}}, fine={})
    status, out, _ = cli("run", "--json", "--memory-limit", "4GB")
    assert status == 2
    assert [run["status"] for run in json.loads(out)["runs"]] == ["failed", "blocked", "passed"]
    state = server.api("GET", f"/flow_runs/{last_run(tmp_path, 'fine')['flow_run_id']}")["state"]
    assert state["name"] == "Failed"
    assert "lost.parquet" in state["message"]


def test_a_blocked_table_stops_the_flow_around_it(server, tmp_path):
    from prefect import flow

    config = write_config(tmp_path, held={"gates": {"max_flagged": 0}})

    @flow
    def nightly():
        with pytest.raises(farout.flows.TablesNotCleaned) as raised:
            farout.flows.clean_tables(config)
        return raised.value.outcomes[0].status

    assert nightly() == "blocked"
    entry = last_run(tmp_path, "held")
    assert entry["trigger"].startswith("flow run ")
    state = server.api("GET", f"/flow_runs/{entry['flow_run_id']}")["state"]
    assert (state["type"], state["name"]) == ("FAILED", "Blocked")


def test_no_password_reaches_the_database_of_prefect(server, tmp_path, monkeypatch):
    from farout.flows.server.internals import flush

    def leaking(source, *arguments, **keys):
        try:
            raise OSError(source.url)
        except OSError as cause:
            raise RuntimeError(f"cannot open {source.url}") from cause

    monkeypatch.setattr(sources, "extract", leaking)
    monkeypatch.setattr(sources, "fingerprint", leaking)
    password, hook = "correct-horse", "battery-staple"
    source = {"url": f"postgresql://me:{password}@127.0.0.1/shop", "table": "orders"}
    settings = {"source": source, "notify": f"${{UNSET}}/{hook}"}
    with pytest.raises(farout.flows.TablesNotCleaned):
        farout.flows.clean_tables(source="orders", settings=settings, output=tmp_path / "farout-runs")
    flush()
    server.tasks(last_run(tmp_path, "orders")["flow_run_id"])
    with closing(sqlite3.connect(server.address.folder / "prefect.db")) as database:
        dump = "\n".join(database.iterdump())
    assert "cannot open postgresql://me:***@" in dump
    assert password not in dump
    assert hook not in dump


def test_a_wrong_login_is_named(server, cli, tmp_path, monkeypatch):
    write_config(tmp_path, sales={})
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "someone:else")
    status, _, err = cli("run")
    assert status == 2
    assert "401" in err
    assert not (tmp_path / "farout-runs").exists()


def test_an_incident_is_an_event(server, tmp_path):
    from farout.flows.server.internals import flush

    feed(9, {8: in_cents}).to_parquet(tmp_path / "orders.parquet")
    farout.flows.clean_tables(write_config(tmp_path, orders=KEYS | {"source": "orders.parquet"}))
    flush()
    wanted = {"filter": {"event": {"name": ["farout.table.incident.error"]}}}
    wanted["filter"]["resource"] = {"id": ["farout.table.orders"]}
    (event,) = eventually(lambda: server.api("POST", "/events/filter", wanted)["events"])
    assert (event["payload"]["load"], event["payload"]["kind"]) == ("2024-01-09", "scale")
