"""The app in a real browser."""

import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from farout.store.record import Record
from tests.reports.reading import charts

HOSTILE = '</script><b id="hit">{{7*7}}"\'<img src=x onerror=alert(1)><!--'


@pytest.fixture
def visit(tab):
    """Log in and open a path. On leaving: there was no error, no dialog and no request to another site."""

    @contextmanager
    def open_app(app, path="", width=1280):
        page = tab.reset(width, 800)
        page.goto(app.address.login_url)
        if path:
            page.evaluate("localStorage.setItem('reviewer', 'Ada')")
            page.goto(app.address.url + path)
        yield page
        page.evaluate("localStorage.clear()")  # a later app may get the same port
        assert [fault for fault in tab.faults if "409" not in fault] == []
        assert [url for url in tab.requests if not url.startswith((app.address.url, "data:"))] == []

    return open_app


def test_from_a_flag_to_the_next_runs_treated_value_without_a_mouse(app, project, visit):
    with visit(app) as page:
        assert "token" not in page.url
        page.get_by_role("link", name="Review").press("Enter")
        expect(page.locator("#neighbours .chart > svg")).to_have_count(2)
        heading, toast = page.locator("#detail h2"), page.locator("#toast")
        page.keyboard.press("s")
        page.get_by_label("Your name").fill("Ada")
        page.keyboard.press("Enter")
        expect(toast).to_contain_text("Corrected x 1,400 to 14.")
        expect(heading).to_contain_text("x is 119")
        page.keyboard.press("a")
        expect(page.get_by_text("Nothing awaits a decision")).to_be_visible()
        expect(toast).to_contain_text("Accepted x 119.")
        page.keyboard.press("u")
        expect(toast).to_contain_text("Undid")
        page.keyboard.type("rPer the invoice\nc109\n")
        expect(toast).to_contain_text("Corrected x 119 to 109.")

        page.get_by_role("button", name="Run again").press("Enter")
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(toast).to_contain_text("The run passed.", timeout=120_000)
        page.get_by_role("link", name="Decided", exact=True).press("Enter")
        expect(page.locator(".decision").first).to_contain_text(
            re.compile("Per the invoice.*Ada.*applied", re.S)
        )
        page.get_by_role("link", name="id 104").press("Enter")
        expect(page.locator(".version td:nth-child(3)")).to_have_text(["14", "33"])
    run = project.json("runs")["runs"][0]
    assert run["trigger"] == "farout ui by Ada"
    assert project.read(run, "treated")["x"].take([4, 29]).to_pylist() == [14, 109]


def test_on_a_phone(app, visit):
    with visit(app, "/tables/sales/queue", width=360) as page:
        page.get_by_role("searchbox").fill("note-29")
        expect(page.locator("#list li")).to_have_count(1)
        page.locator("#list li a").click()
        expect(page.locator("#neighbours .chart > svg").first).to_be_visible()
        page.get_by_role("button", name="Wrong").click()
        expect(page.locator("#toast")).to_contain_text("Marked as wrong: x 119.")
        for path in (
            "/",
            "/tables/sales",
            *(f"/tables/sales/{tab}" for tab in ("queue", "decided", "row?key=104")),
        ):
            page.goto(app.address.url + path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_stale_page_is_refused_and_refreshed_and_a_selection_is_decided_at_once(app, visit):
    with visit(app, "/tables/sales/queue") as page:
        entries = app.decide(1400, "accept", reviewer="Bo")["entries"]
        page.get_by_role("button", name="Wrong").click()
        expect(page.locator("#toast")).to_contain_text("Bo has already decided")
        expect(page.locator("#list li")).to_have_count(1)
        app.post("/undo", entries=entries)
        page.reload()
        page.get_by_label("Select this page").check()
        page.get_by_role("button", name="Accept").click()
        expect(page.locator("#toast")).to_contain_text("Accepted 2 cells.")


def test_a_held_partition_is_approved_and_published(project, sales, start, visit):
    sales["x"][30] = 120.0
    project.write(sales)
    keys = {"partition_by": "store", "gates": {"max_flagged": 1}, "publish": {"path": "clean.parquet"}}
    project.configure(key="id", group_by="store", **keys)
    report = (Path(project.run(status=1)["path"]) / "report.html").read_text()
    assert "1 partition that passed. It keeps what it had of b." in report
    assert "farout approve sales --partition b" in report and pq.read_table("clean.parquet").num_rows == 20
    app = start()
    assert "again" in app.post("/approvals", 400, run_id="another", partition="b", reason="Real")["message"]
    with visit(app, "/") as page:
        expect(page.locator(".hold")).to_contain_text("2 of 20 cells were flagged; the limit is 1.")
        page.get_by_text("Approve or discard").click()
        page.get_by_label("Reason").fill("A sale")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#toast")).to_contain_text("Approved and published b.", timeout=60_000)
        expect(page.locator(".hold")).to_have_count(0)
    (entry,) = Record(project.output).entries("sales", "approval")
    assert (entry["reviewer"], entry["reason"], pq.read_table("clean.parquet").num_rows) == (
        "Ada",
        "A sale",
        40,
    )


def test_data_stays_text(project, sales, start, visit):
    x, key, store = (letter + HOSTILE for letter in "xks")
    project.write(
        {
            key: [f"{HOSTILE}{i}" for i in sales["id"]],
            store: [HOSTILE + s for s in sales["store"]],
            x: sales["x"],
        }
    )
    project.configure(key=key, group_by=store, columns=[x])
    project.run()
    app = start()
    app.decide(119, "accept", reviewer=HOSTILE, reason=HOSTILE)
    with visit(app, "/tables/sales/queue") as page:
        page.get_by_label("Any group").select_option(HOSTILE + "a")
        expect(page.get_by_role("link", name="Clear filters")).to_be_visible()
        expect(page.locator("#neighbours .chart > svg")).to_have_count(2)
        for link in ("History", "Decided", "Summary"):
            expect(page.locator("main")).to_contain_text(HOSTILE)
            assert page.locator("#hit, img, b").count() == 0
            page.get_by_role("link", name=link, exact=True).click()
            expect(page.locator("#filters")).to_have_count(0)


def test_a_broken_load_is_marked_in_the_report_the_index_and_the_app(project, start, visit):
    x = np.random.default_rng(0).lognormal(3, 0.3, (21, 200)).round(2)
    x[19] *= 100
    days = np.datetime64("2026-03-01") + np.arange(21).repeat(200)
    project.configure(order_by="day", partition_by={"column": "day", "every": "day"})
    for nights in (20, 21):  # the second run judges only the good night after the broken one
        project.write({"day": days[: 200 * nights], "x": x[:nights].ravel()})
        run = project.run()
    rows, medians = charts((Path(run["path"]) / "report.html").read_text(), "loads")
    assert rows["observed"] == [200] * 21 and medians["observed"] == pytest.approx(np.median(x, 1), rel=0.02)
    assert medians["levels"][19:] == ["error", None] and medians["upper"][19] < 30
    app = start()
    with visit(app, "/") as page:
        for path in ("/tables/sales", "/files/index.html"):
            page.goto(app.address.url + path)
            expect(page.locator("[data-chart=loads] > svg")).to_have_count(2)
            expect(page.locator("tr", has_text="scale")).to_contain_text("2026-03-20")
            expect(page.locator(".badge.error").first).to_be_visible()
        page.get_by_role("link", name=run["run_id"]).click()
        expect(page.locator("#loads .chart > svg")).to_have_count(2)
        page.get_by_role("link", name="All runs").click()
        expect(page.locator("h1")).to_have_text("Runs")
