"""The pages in real headless Chromium."""

import re
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import farout
from farout.reports.index import render_index
from tests.reports.reading import charts

HOSTILE = '</script><b id="hit">{{7*7}}"\'<img src=x onerror=alert(1)><!--'


def column(page, section, heading):
    headings = page.locator(f"#{section} th").all_inner_texts()
    return page.locator(
        f"#{section} tr:visible td:nth-child({headings.index(heading) + 1})"
    ).all_inner_texts()


def test_every_kind_of_chart_draws(opened, sales_run):
    with opened(sales_run.report) as page:
        kinds = page.eval_on_selector_all(".chart:has(svg)", "all => all.map(chart => chart.dataset.chart)")
        assert set(kinds) == {"boxes", "histogram", "timelines", "fit", "intervals", "loads"}
        assert page.locator("[data-chart=boxes]").first.locator("[aria-label=bar] rect").count() == 5


def test_a_multivariate_flag_and_a_split_are_marked_in_their_scatters(opened):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    frame = pd.DataFrame({"x": [*x, 1.5], "y": [*(x + noise / 20), -1.5], "late": np.arange(201) >= 190})
    joint = {"name": "mahalanobis", "columns": ["x", "y"]}
    keys = {"method": "iqr", "multivariate": joint, "models": {"formula": "y ~ x", "split": "late"}}
    report = farout.clean(frame, columns=["x", "y"], **keys).report
    cloud, fit = charts(report, "cloud")[0], charts(report, "fit")[0]
    assert cloud["level"][-1] == 2 and len(cloud["level"]) == 201
    assert fit["level"] == frame["late"].tolist()
    with opened(report) as page:
        assert "in the split" in page.locator("[data-chart=fit] .legend").inner_text()
        assert "unusual in x and y taken together" in page.locator("#flags").inner_text()


def test_sorting_and_filtering(opened):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.tile(["east", "west"], 300), "x": rng.normal(0, 1, 600).round(3)})
    frame.loc[:19, "x"] = far = rng.permutation([-2000, -9, 80, 9, 100, 12_000, *range(20, 34)])
    with opened(farout.clean(frame, group_by="shop", method={"name": "iqr", "outlier": 3}).report) as page:
        assert len(column(page, "flags", "Value")) == 15
        page.get_by_role("button", name="Show all").click()
        for descending in (True, False):
            page.get_by_role("button", name=re.compile("^Value")).click()
            assert column(page, "flags", "Value") == [f"{x:,}" for x in sorted(far, reverse=descending)]
        page.get_by_role("button", name="shop").click()
        assert column(page, "flags", "shop") == ["east"] * 10 + ["west"] * 10
        page.get_by_role("searchbox").fill("WEST extreme")
        assert column(page, "flags", "shop") == ["west"] * 10
        page.get_by_role("searchbox").fill("12000")
        assert column(page, "flags", "Value") == ["12,000"]


def test_any_group_can_be_found_and_drawn(opened):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(40), 100)
    x = rng.uniform(0, 1, 4000) + np.where(np.arange(4000) % 10 == 0, 100 - 2 * group, 0)
    frame = pd.DataFrame({"g": [f"G{g:02}" for g in group], "x": x})
    with opened(farout.clean(frame, group_by="g", method="iqr").report) as page:
        page.get_by_role("searchbox").fill("g39")
        assert "G39 has 10 flags in all" in page.locator("#flags [role=status]").inner_text()
        boxes = page.locator("[data-chart=boxes]")
        assert "G39" not in boxes.locator("text").all_text_contents()
        boxes.get_by_label("Add a group").select_option(label="G39 (10 flags)")
        assert "G39" in boxes.locator("text").all_text_contents()


def test_a_failed_gate_and_the_next_step_are_on_a_phones_first_screen(opened, sales):
    with opened(farout.clean(sales, method="iqr", gates={"max_flagged": 1}).report, width=360) as page:
        alert = page.locator(".alert")
        assert alert.bounding_box()["y"] + alert.bounding_box()["height"] < 640
        assert "Nothing was published" in alert.inner_text() and "farout ui" in alert.inner_text()
        assert "extreme: cap" not in page.locator("#findings").inner_text()


def test_hostile_names_stay_text(opened, sales):
    x, y, group, when, key = (f"{letter}{HOSTILE}" for letter in "xygtk")
    frame = sales.set_axis([key, group, when, x, y], axis=1)
    frame[group] = frame[group].replace({"north": HOSTILE, "south": "\x1b[2J\u202eevil"})
    frame[key] = HOSTILE + frame[key].astype(str)
    keys = {"key": key, "group_by": group, "order_by": when, "models": f"`{y}` ~ `{x}` + `{group}`"}
    with opened(farout.clean(frame, columns=[x, y], method="iqr", **keys).report) as page:
        assert page.locator("#hit, img, b").count() == 0
        assert page.locator("#columns h3").all_inner_texts() == [x, y]
        assert HOSTILE in page.locator("#flags td").all_inner_texts()
        assert r"\x1b[2J\u202eevil" in page.locator("[data-chart=boxes] text").all_text_contents()


def test_the_policy_stops_a_script_that_was_slipped_in(tab, sales_run):
    page = tab.reset(1150, 900)
    page.set_content(sales_run.report.replace("</main>", "</main><script>document.title = 'hit'</script>"))
    assert page.title() == "table · farout"


def test_one_huge_value_flattens_no_axis(opened, sales):
    frame = sales.loc[sales["shop"] == "west", ["day", "visits", "revenue"]].reset_index(drop=True)
    frame.loc[100, "revenue"] = 1e15
    with opened(
        farout.clean(frame, columns="revenue", order_by="day", method="iqr", models="revenue ~ visits").report
    ) as page:
        assert page.locator("[data-chart=boxes] [aria-label=bar] rect").bounding_box()["width"] > 60
        assert page.locator("[data-chart=histogram] [aria-label=rect] rect").count() > 15
        for kind in ("timelines", "fit"):
            assert (
                page.locator(f"[data-chart={kind}] > svg > [aria-label=dot]").first.bounding_box()["height"]
                > 80
            )
        assert "1e+15" in page.locator("[data-chart=boxes] text").all_text_contents()


def test_it_fits_a_phone(opened, sales_run):
    with opened(sales_run.report, width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_has_every_listed_flag_and_no_cut_table(opened):
    frame = pd.DataFrame({"x": [*np.linspace(0, 1, 500), *range(10**9, 10**9 + 50)], "note": "long " * 30})
    with opened(farout.clean(frame, method="iqr").report, width=690) as page:
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        assert page.locator("#flags tbody tr:visible:not(.context)").count() == 50
        assert page.evaluate("document.documentElement.scrollWidth") <= 690


def test_closed_columns_draw_when_opened_and_in_print(opened):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 8)), columns=list("abcdefgh"))
    with opened(farout.clean(frame, method="iqr").report) as page:
        drawn = page.locator("[data-chart=histogram] > svg")
        assert drawn.count() == 6
        page.locator("#columns details:not([open]) summary").first.click()
        drawn.nth(6).wait_for()
        page.pdf()
        assert (drawn.count(), page.locator("#columns details[open]").count()) == (8, 7)


def test_awkward_columns_draw(opened):
    n = np.arange(20)
    columns = {
        "constant": [7] * 20,
        "zeros": [0.0] * 19 + [3.5],
        "empty": pa.nulls(20, pa.float64()),
        "single": [1.5] + [None] * 19,
        "huge": [*(n[:18] * 1e306), -1.7e308, 1.7e308],
        "tiny": n * 1e-310,
        "offset": 2**60 + n,
        "infinite": [*n[:18], np.inf, -np.inf],
        "money": [Decimal(i) / 100 for i in [*range(19), 90_000]],
    }
    table = pa.table(
        columns | {"g": [None, ""] * 10, "t": [date(2026, 1, 1 + i) for i in range(19)] + [None]}
    )
    with opened(
        farout.clean(table, columns=list(columns), group_by="g", order_by="t", method="iqr").report
    ) as page:
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("[data-chart=boxes] > svg").count() == len(columns) - 1
        assert "NaN" not in "".join(
            page.locator(".chart > svg").evaluate_all("all => all.map(svg => svg.outerHTML)")
        )


@pytest.mark.parametrize("step", [lambda i: time(i), lambda i: timedelta(hours=i)], ids=["time", "duration"])
def test_other_kinds_of_time_draw(opened, step):
    table = pa.table({"t": [step(i) for i in range(12)], "x": [*range(11), 90]})
    with opened(farout.clean(table, columns="x", order_by="t", method="iqr").report) as page:
        assert "t (seconds)" in page.locator("[data-chart=timelines] text").all_text_contents()


def test_a_table_with_no_rows_opens_with_its_failed_gate(opened):
    with opened(farout.clean(pd.DataFrame({"x": []}), models="x ~ 1").report) as page:
        assert "blocked" in page.locator("h1").inner_text()
        assert "min_rows" in page.locator(".alert").inner_text()


def test_the_index_shows_history_and_drift(opened):
    def run(day, **own):
        return (
            {
                "run_id": f"r{day}",
                "started": f"2026-03-{day:02}T02:00:00+00:00",
                "status": "passed",
                "trigger": "schedule",
                "by": {"user": "etl", "host": "warehouse"},
                "rows": {"source": 100 * day, "treated": 100 * day, "quarantined": 0},
                "flags": {"outlier": 1, "extreme": 0},
                "failed_gates": [],
                "table": "my sales",
                "path": f"my sales/r{day}",
                "fences": {HOSTILE: [10, 50 + day], "floor": [0, None]},
            }
            | dict.fromkeys(["error", "partitions", "published", "pinned", "pruned", "incidents"])
            | own
        )

    failed = run(11, status="failed", error=HOSTILE, rows=None, flags=None, path=None, fences={})
    runs = [
        failed,
        run(10, status="blocked", failed_gates=["max_removed_share"]),
        run(9, published=True),
        run(8),
    ]
    with opened(render_index([{"table": "my sales", "total": 4, "runs": runs, "loads": None}])) as page:
        assert column(page, "table-1", "Notes") == [HOSTILE, "failed max_removed_share", "published", ""]
        assert page.locator("td a").first.get_attribute("href") == "./my%20sales/r10/report.html"
        assert page.locator("[data-chart=drift] > svg").count() == 1  # the floor never moves
        assert page.locator("#hit, img").count() == 0
        page.get_by_role("button", name="Rows").click()
        assert column(page, "table-1", "Rows")[:3] == ["1,000", "900", "800"]
