import os
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import psutil
import pytest

from farout.store.record import Record
from farout.store.staging import locked
from tests.flows.support import eventually, write_config, write_sales


def settled(serve, table):
    runs = serve.flow_runs(table)
    return all(run["state_type"] in ("COMPLETED", "CANCELLED", "FAILED", "CRASHED") for run in runs) and runs


def test_a_schedule_fires(serve):
    first = eventually(lambda: serve.runs("timed"))[0]
    assert (first["status"], first["trigger"]) == ("passed", "schedule: 3s (Asia/Tokyo)")
    (cron,) = serve.api("GET", "/deployments/name/farout/follower")["schedules"]
    assert (cron["schedule"]["cron"], cron["schedule"]["timezone"]) == ("0 2 29 2 *", "Europe/Paris")


def test_the_ui_is_served_and_the_api_needs_the_login(serve):
    page = httpx.get(serve.address.url, headers={"Accept": "text/html"}, follow_redirects=True)
    assert "<title>Prefect" in page.text
    assert httpx.post(f"{serve.address.url}/api/flows/count").status_code == 401
    assert (serve.address.folder / "login").stat().st_mode & 0o077 == 0
    assert serve.address.login not in (serve.folder / "log").read_text()


def test_the_review_app_is_served_and_its_token_stays_out_of_the_log(serve):
    log, token = (serve.folder / "log").read_text(), (serve.address.folder / "ui-token").read_text()
    url = log.split("The review app: ")[1].split()[0]
    assert httpx.get(url).status_code == 401 and token not in log
    assert httpx.get(url, params={"token": token}).status_code == 303


def test_a_trigger_starts_a_table_then_its_follower_and_a_review_starts_that_again(serve, at_home, cli):
    reason = "late data {{ 7 * 7 }}"
    status, out, _ = cli("trigger", "sales", "--reason", reason, "--wait")
    assert (status, out.startswith("sales: queued"), len(serve.runs("sales"))) == (0, True, 1)
    (follower,) = eventually(lambda: serve.runs("follower"))
    (sales,) = serve.runs("sales")
    assert sales["trigger"].endswith(reason)
    assert follower["trigger"] == f"after sales, run {sales['run_id']}"

    review = ("--key", 0, "--accept", "--reviewer", "Ana", "--reason", "a bulk order")
    assert cli("review", "follower", *review, "--output", serve.folder / "farout-runs")[0] == 0
    (reviewed,) = eventually(lambda: serve.runs("follower")[1:])
    assert reviewed["trigger"].endswith("a review")
    assert (reviewed["status"], reviewed["flags"]["extreme"]) == ("passed", follower["flags"]["extreme"] - 1)


def test_a_changed_source_is_cleaned_again(serve):
    write_sales(serve.folder / "landing" / "2.parquet", rows=100)
    assert eventually(lambda: serve.runs("watched")[1:])[0]["trigger"].endswith("the source changed")
    assert [run["rows"]["source"] for run in serve.runs("watched")] == [200, 300]


@pytest.mark.slow
def test_a_burst_loses_no_update_and_takes_few_runs(server):
    from prefect.client.schemas.objects import FlowRun
    from prefect.events import emit_event

    from farout.flows.requests import final_state

    with locked(server.folder / "farout-runs", "busy"):  # keeps the first run waiting, as a long one would
        for rows in range(100, 120, 2):
            write_sales(server.folder / "busy.parquet", rows)
            payload = {"config": "other.yaml", "force": True}
            emit_event(
                "farout.table.requested", {"prefect.resource.id": "farout.table.busy"}, payload=payload
            )
        eventually(lambda: len(server.flow_runs("busy")) == 10)
    runs = eventually(lambda: settled(server, "busy"))
    assert {run["state_name"] for run in runs} == {"Completed", "Superseded"}
    superseded = next(run for run in runs if run["state_name"] == "Superseded")
    assert final_state(FlowRun.model_validate(superseded)).is_completed()
    assert {run["parameters"]["config"] for run in runs} == {str(server.folder / "farout.yaml")}
    first, *others = server.runs("busy")
    assert first["rows"]["source"] == 118
    assert [run["status"] for run in others] in ([], ["skipped"])


@pytest.mark.slow
def test_a_blocked_run_and_a_killed_one_show_as_such_and_notify(serve, at_home, cli, webhook):
    output = serve.folder / "farout-runs"
    status, out, _ = cli("trigger", "strict", "--wait")
    assert (status, "strict is blocked" in out) == (1, True)
    assert [run["state_name"] for run in eventually(lambda: settled(serve, "strict"))] == ["Blocked"]
    with Record(output).lock(".record"):  # holds the next run up before it can end
        cli("trigger", "strict")
        eventually(lambda: list(output.glob(".staging-strict/*/opening.json")))
        (running,) = [run for run in serve.flow_runs("strict") if run["state_type"] == "RUNNING"]
        for child in psutil.Process(serve.pid).children():
            if child.environ().get("PREFECT__FLOW_RUN_ID") == running["id"]:
                child.kill()
    eventually(lambda: webhook.texts("/strict")[1:])
    blocked, killed = webhook.texts("/strict")
    assert "strict is blocked. Failed gates: max_flagged" in blocked
    assert "strict failed" in killed
    assert serve.api("GET", f"/flow_runs/{running['id']}")["state_name"] == "Crashed"


def test_a_trigger_with_no_server_or_no_such_table_fails(serve, at_home, cli, tmp_path):
    status, _, err = cli("trigger", "sale", "--config", serve.folder / "farout.yaml")
    assert (status, "Did you mean 'sales'?" in err) == (2, True)
    write_config(tmp_path, sales={})
    status, _, err = cli("trigger", "sales")
    assert (status, "No server" in err) == (3, True)


def test_a_config_and_a_port_are_served_once(serve, at_home, cli, tmp_path):
    status, _, err = cli("serve", serve.folder / "farout.yaml")
    assert (status, "Another `farout serve`" in err) == (2, True)
    status, _, err = cli("serve", write_config(tmp_path, sales={}), "--port", serve.address.port)
    assert (status, "--port" in err) == (2, True)


@pytest.mark.slow
def test_a_process_worker_runs_a_deployed_table(server, cli, tmp_path):
    write_config(tmp_path, pooled={}, dropped={})
    assert "no work pool" in cli("deploy", "--work-pool", "nightly")[2]
    server.api("POST", "/work_pools/", {"name": "nightly", "type": "process"})
    assert cli("deploy", "--work-pool", "nightly")[0] == 0
    write_config(tmp_path, pooled={}, sales={})
    assert "--take-over" in cli("deploy", "--work-pool", "nightly")[2]
    write_config(tmp_path, pooled={})
    assert cli("deploy", "--work-pool", "nightly")[0] == 0
    pooled = server.api("POST", "/deployments/filter", {"work_pools": {"name": {"any_": ["nightly"]}}})
    assert [each["name"] for each in pooled] == ["pooled"]

    assert cli("trigger", "pooled")[0] == 0
    worker = [sys.executable, "-m", "prefect", "worker", "start", "--pool", "nightly", "--run-once"]
    done = subprocess.run(worker, cwd=tmp_path.parent, env=os.environ, capture_output=True, text=True)
    assert [run["state_name"] for run in server.flow_runs("pooled")] == ["Completed"], (
        done.stdout + done.stderr
    )
    assert Record(tmp_path / "farout-runs").entries("pooled", "run")[0]["status"] == "passed"


def test_a_missed_tick_is_made_up_and_a_stuck_slot_is_freed(server, cli, tmp_path):
    from farout.flows import recovery
    from farout.pipeline.request import RunRequest

    config = write_config(tmp_path, missed={"schedule": "1s"}, early={"schedule": "0 2 29 2 *"})
    server.api("POST", "/work_pools/", {"name": "idle", "type": "process"})
    assert cli("deploy", "--work-pool", "idle")[0] == 0
    missed = server.api("GET", "/deployments/name/farout/missed")
    server.api("DELETE", f"/deployments/{missed['id']}/schedules/{missed['schedules'][0]['id']}")

    def made_up(table):
        recovery.make_up_missed_ticks(config, RunRequest(str(config)).jobs(), datetime.now(UTC))
        return [run for run in server.flow_runs(table) if "missed at" in run["parameters"]["trigger"]]

    assert len(eventually(lambda: made_up("missed"))) == len(made_up("missed")) == 1
    assert not made_up("early")

    limit = f"/v2/concurrency_limits/{missed['global_concurrency_limit']['id']}"
    server.api("PATCH", limit, {"active_slots": 1})
    suspects = recovery.free_stranded_slots(config, set())
    assert server.api("GET", limit)["active_slots"] == 1
    recovery.free_stranded_slots(config, suspects)
    assert server.api("GET", limit)["active_slots"] == 0
    for table in ("missed", "early"):
        server.api("DELETE", f"/deployments/{server.api('GET', f'/deployments/name/farout/{table}')['id']}")
