import json

from tests.flows.support import write_config
from tests.monitor.feed import KEYS, changed, feed


def test_the_webhook_is_told_once_for_each_change_of_state(cli, tmp_path, webhook):
    def run(**keys):
        write_config(tmp_path, sales={"notify": f"{webhook.url}/changes"} | keys)
        return cli("run", "--direct")[0]

    blocking, broken = {"gates": {"max_flagged": 0}}, {"columns": "<!channel>"}
    statuses = [run(**keys) for keys in ({}, blocking, blocking, broken, broken, {}, {})]
    assert statuses == [0, 1, 1, 2, 2, 0, 0]
    blocked, failed, recovered = webhook.texts("/changes")
    assert "sales is blocked. Failed gates: max_flagged: 2 of 200 cells were flagged" in blocked
    assert "sales failed" in failed
    assert "&lt;!channel&gt;" in failed
    assert "sales passes again" in recovered
    kept = [path for path in (tmp_path / "farout-runs").rglob("*") if path.is_file()]
    assert [path for path in kept if b"/changes" in path.read_bytes()] == []


def test_a_message_that_is_refused_fails_no_run_and_is_sent_later(
    cli, tmp_path, webhook, monkeypatch, caplog
):
    monkeypatch.setenv("HOOK", f"{webhook.url}/later")
    write_config(tmp_path, sales={"notify": "${HOOK}", "gates": {"max_flagged": 0}})
    for answer, sent in ((500, 1), (200, 2), (200, 2)):
        monkeypatch.setattr(webhook, "status", answer)
        assert cli("run", "--direct")[0] == 1
        assert len(webhook.texts("/later")) == sent
    assert "the webhook was not told. It answered 500." in caplog.text
    assert "/later" not in caplog.text


def test_an_alert_says_what_broke_what_was_published_and_what_to_run(cli, tmp_path, webhook):
    def holiday(rows):
        return rows[::2]

    table = KEYS | {"source": "orders.parquet", "publish": "clean.parquet", "monitor": {"alert": "warning"}}
    table |= {"partition_by": {"column": "time", "every": "day"}, "notify": f"{webhook.url}/loads"}
    (tmp_path / "farout.yaml").write_text(json.dumps({"tables": {"orders": table}}))
    spoiled = {14: holiday, 15: holiday, 16: changed("price", lambda v: v * 100, "West")}
    for days in (14, 15, 16, 18, 19):
        feed(days, spoiled, rows=200).to_parquet(tmp_path / "orders.parquet")
        cli("run", "--direct")
    quiet, broken = webhook.texts("/loads")
    assert "Warning in load 2024-01-15 (missing_rows)" in quiet
    assert "The run was published." in quiet
    assert "Error in load 2024-01-17 (scale, held): price for store=West is typically" in broken
    assert "What is held was not published, and the rest was." in broken
    assert "farout approve orders --partition 2024-01-17 --reviewer" in broken
