"""What the app shows, and what its decisions do, over HTTP."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest

from farout.store.record import Record


def treated(project, run, row):
    return project.read(run, "treated")["x"][row - 1].as_py()


def test_a_finding_shows_its_row_evidence_and_values(app):
    assert app.values() == [1400, 119]
    text = app.text("/queue")
    assert "Above the expected range, 4.125 to 25.12." in text
    assert "id 104 store a x 1400 note note-4" in text
    assert "Expected 15 " in text and "Suggested 14 " in text and "Treated 33 by cap" in text


def test_each_decision_reaches_the_next_run(app, project):
    app.decide(1400, "correct", correction=13, reason="Per the till roll")
    app.decide(119, "wrong")
    assert app.values() == [] and "Run the table again to apply 2 changes" in app.text("/queue")
    assert "Corrected x 1,400 → 13 at id 104 Per the till roll Ada" in app.text("/decided")
    project.configure(key="id", group_by="store", treat={"extreme": "blank"})
    run = project.run()
    assert (treated(project, run, 5), treated(project, run, 30)) == (13, None)
    assert app.values() == [] and app.text("/decided").count("· applied") == 2
    assert project.json("verify")["problems"] == []


def test_the_command_and_the_app_write_the_same_review(app, project):
    app.decide(1400, "accept", reason="Real")
    project.json("review", "sales", "--key", "104", "--accept", "--reviewer", "Ada", "--reason", "Real")
    from_app, from_command = Record(project.output).entries("sales", "review")
    assert all(from_app[name] == from_command[name] for name in ("reviews", "run_id", "over"))
    project.json("review", "sales", "--key", "104", "--withdraw", "--reviewer", "Bo", "--reason", "No")
    assert app.values() == [1400, 119]


def test_undo_puts_a_cell_back_even_after_its_run_is_pruned(app, project):
    entries = app.decide(1400, "suggestion")["entries"]
    assert treated(project, project.run(), 5) == 14
    project.json("prune", "--older-than", "0s")
    app.post("/undo", entries=entries)
    assert app.values() == [1400, 119] and "1 change for the next run" in app.text("")
    assert "already been undone" in app.post("/undo", 409, entries=entries)["message"]
    assert treated(project, project.run(), 5) == 33


def test_two_reviewers_at_once_lose_nothing_and_overwrite_nothing(app, project, start):
    apps, findings = [app, start()], list(app.queue())

    def decide(attempt):
        body = {"reviewer": f"R{attempt}", "findings": [findings[attempt // 4]], "decision": "accept"}
        return apps[attempt % 2].client.post("/tables/sales/decisions", json=body)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(decide, range(8)))
    assert sorted(answer.status_code for answer in answers) == [200] * 2 + [409] * 6
    winners = {f"R{attempt}" for attempt, answer in enumerate(answers) if answer.is_success}
    assert {review["reviewer"] for review in project.json("review", "sales")["reviews"]} == winners
    assert all(a.json()["message"].split()[0] in winners for a in answers if not a.is_success)


def test_a_decision_on_a_value_that_has_changed_is_refused(app, project, sales):
    seen = app.finding(1400)
    unchanged = app.finding(119)
    project.run("--force")
    app.post("/decisions", findings=[unchanged], decision="accept")
    sales["x"][4], sales["x"][29] = 1500.0, 120.0
    project.write(sales)
    project.run()
    assert "later run" in app.post("/decisions", 409, findings=[seen], decision="accept")["message"]
    assert app.values() == [1500, 120] and "lapsed: the value has changed" in app.text("/decided")


def test_a_bad_decision_is_explained_and_not_recorded(app):
    findings = [app.finding(119)]
    for fields, message in (
        ({"decision": "correct"}, "takes a correction"),
        ({"decision": "accept", "reviewer": " "}, "`reviewer`"),
        ({"decision": "maybe"}, "`decision`"),
        ({"decision": "suggestion"}, "has a suggestion"),
    ):
        assert message in app.post("/decisions", 400, findings=findings, **fields)["message"]
    assert app.values() == [1400, 119]


@pytest.fixture
def many(project):
    """400 groups, each with one flag that is 1000 more than the group's number."""
    group = np.repeat(np.arange(400), 12)
    x = np.where(np.arange(4800) % 12 == 11, 1000 + group, np.arange(4800) % 12)
    project.write(
        {"id": np.arange(4800), "shop": [f"Shop_{g}%" for g in group], "x": x, "cost": 1 / (1 + group)}
    )
    project.configure(key="id", group_by="shop")


def test_filters_and_pages_cover_every_flag(many, project, start):
    project.run()
    app = start()
    assert app.values() == list(range(1399, 1349, -1)) and app.values(page=99)[-1] == 1000
    assert (
        app.values(search="SHOP_7%") == app.values(group="Shop_7%") == app.values(search="1,007 _7") == [1007]
    )
    assert app.values(search="shop_39 %  139") == list(range(1399, 1389, -1))
    assert app.values(search="' or 1=1 --") == app.values(level="outlier") == []
    assert 1007 in app.values(finding=next(iter(app.queue(group="Shop_7%"))))


def test_impact_ranks_the_queue(many, project, start):
    project.configure(key="id", group_by="shop", impact="x * cost")
    project.run()
    assert start().values()[:3] == [1000, 1001, 1002]


def test_all_that_match_are_decided_at_once_unless_they_have_changed(many, project, start):
    project.run()
    app = start()

    def matching():
        digest = re.search(r'data-digest="(\w+)"', app.page("/queue", search="shop_3"))[1]
        return {"matching": {"search": "shop_3"}, "digest": digest, "decision": "accept"}

    seen = matching()
    app.decide(1399, "wrong")
    app.post("/decisions", 409, **seen)
    answer = app.post("/decisions", **matching())
    assert answer["message"] == "Accepted 110 cells." and app.values(search="shop_3") == []
    one = re.search(r'data-cells="(\d+)"', app.page("/decided", search="1003"))[1]
    app.post("/undo", entries=answer["entries"], cells=[one])
    assert app.values(search="shop_3") == [1003]


def test_the_queue_holds_each_partitions_newest_flags(project, start):
    days = [date(2026, 3, 1 + i // 20) for i in range(60)]
    x = np.arange(60) % 10 + 10.0
    x[[4, 24, 44]] = 1001, 1002, 1003
    project.configure(key="id", partition_by={"column": "day", "every": "day"}, order_by="day")
    for change in (1002, 2002):
        x[24] = change
        project.write({"id": range(60), "day": days, "x": x})
        project.run()
    app = start()
    assert app.values() == [2002, 1003, 1001] and app.values(partition="2026-03-03") == [1003]
    assert sorted(app.chart(2002, "all")["y"]) == sorted(x)
    assert re.findall(r"x ([\d,]+) [\d,]+ extreme", app.text("/row", key="24")) == ["2,002", "1,002"]
    assert len(app.post("/decisions", findings=list(app.queue()), decision="accept")["entries"]) == 2
    assert app.values() == []


def test_a_chart_has_the_values_as_read(project, sales, start, small_pieces):
    sales["x"][1] = -5
    project.write(sales)
    contract = {"columns": {"x": {"checks": {"greater_than": 0}}}}
    keys = {"treat": {"outlier": "cap", "extreme": "drop"}}
    project.configure(key="id", group_by="upper(store)", contract=contract, **keys)
    project.run()
    app = start()
    first, second = app.chart(1400, "group"), app.chart(119, "group")
    assert first["y"] == [x for x in sales["x"][:20] if x > 0] and first["x"] == [1, *range(3, 21)]
    assert second["y"] == sales["x"][20:] and np.flatnonzero(second["focus"]).tolist() == [9]
    assert "the row was dropped" in app.text("/queue") and "Quarantined" in app.text("/row", key="101")
    assert "row 40 " in app.text("/row", key="139") and "No row has this key" in app.text("/row", key="138.6")


START = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        (
            pa.array([START + timedelta(hours=i) for i in range(12)], pa.timestamp("ms", "Asia/Kolkata")),
            pa.float32(),
        ),
        (pa.array([UUID(int=2**127 + i) for i in range(12)], pa.uuid()), pa.decimal128(9, 2)),
        (pa.array([f"a'/&<b>{i}" for i in range(12)]).dictionary_encode(), pa.float64()),
        (None, pa.float32()),
    ],
    ids=["time", "uuid", "text", "no key"],
)
def test_any_key_and_type_can_be_decided_and_looked_up(project, start, key, kind):
    x = pa.array([Decimal(i) for i in range(11)] + [Decimal("900.10")]).cast(kind)
    project.write({"x": x} | ({"k": key} if key else {}))
    project.configure(key=key and "k")
    project.run()
    app = start()
    assert app.chart(900.1, "all")["focus"][-1]
    links = re.findall(r'href="([^"]*/row\?[^"]*)"', app.page("/queue"))
    assert [("row 12 of run" in app.client.get(link).text) for link in links] == ([True] if key else [])
    app.decide(900.1, "accept")
    assert app.values() == []


def test_rows_that_cannot_be_told_apart_carry_a_caution(project, start):
    project.write({"x": [*range(20), 900, 900]})
    project.configure()
    project.run()
    assert "Several rows have the same values" in start().text("/queue")


def test_hidden_columns_are_on_no_page_and_in_no_sheet(project, sales, start):
    private = {
        "email": [f"private{i}@example.com" for i in range(40)],
        "phone": [5550100 + i for i in range(40)],
    }
    project.configure(key="email", group_by="store", columns=None, hidden_columns=["EMAIL", "phone"])
    project.write(sales | private)
    project.run()
    app = start()
    app.decide(119, "accept")
    sales["x"][29] = 120.0
    project.write(sales | private)
    report = (Path(project.run()["path"]) / "report.html").read_text()
    project.text("review", "sales", "--export", "flags.csv")
    pages = [report, Path("flags.csv").read_text(), *map(app.page, ("/queue", "/decided", "/row", ""))]
    assert "Reviews lapsed" in report and app.values(search="example") == []
    assert [page for page in pages if "@example" in page or "5550104" in page] == []


def test_a_folder_of_format_1_opens(start, tmp_path):
    app = start(Path(shutil.copytree(Path(__file__).parents[1] / "audit" / "format_1", tmp_path / "old")))
    assert app.values() and "Run again" not in app.text("")
    app.post("/decisions", findings=list(app.queue()), decision="accept")
    assert app.values() == [] and "--config" in app.post("/run", 400)["message"]


def test_a_damaged_run_is_named_and_not_shown(project, sales, start):
    project.write(sales)
    project.configure()
    (Path(project.run()["path"]) / "flagged.parquet").write_text("")
    app = start()
    assert "is damaged" in app.client.get("/").text and "is damaged" in app.page("/queue", 400)


def test_runs_in_a_bucket_are_reviewed_from_another_machine(project, bucket, sales, start):
    project.write(sales)
    project.configure(key="id", group_by="store", treat="blank")
    first = project.run()
    app = start(project.new_machine().output)
    assert app.values() == [1400, 119]
    app.decide(1400, "correct", correction=13)
    assert treated(project, project.run(), 5) == 13
    assert "· applied" in app.text("/decided")
    for page in ("index.html", f"sales/{first['run_id']}/report.html"):
        assert app.client.get(f"/files/{page}").is_success


def test_partitions_that_a_change_of_schema_holds_are_approved_as_one(project, sales, start):
    project.configure(key="id", partition_by="store", publish="clean.parquet")
    project.write(sales | {"till": sales["store"]})
    project.run()
    project.write(sales | {"desk": sales["store"]})
    run = project.run(status=1)
    app = start()
    assert app.text("").count("Held: ") == 1 and "Held: 2 partitions, a to b" in app.text("")
    assert "a and b" in app.post("/approvals", run_id=run["run_id"], reason="Renamed")["message"]
