"""What the report says, against pandas and NumPy."""

import html
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import farout
from farout.errors import InputError
from farout.methods.flags import CAUSES
from farout.methods.registry import METHODS
from farout.reports import reasons
from tests.reports.reading import charts, table, value


def test_boxes_have_each_groups_exact_quartiles_and_flags(sales, sales_run):
    valid = sales[sales["visits"] >= 0]
    pooled, *boxes = charts(sales_run.report, "boxes")[0]["boxes"]
    assert pooled["median"] == valid["revenue"].median()
    assert [box["label"] for box in boxes] == ["kiosk", "west", "south", "north"]
    for box in boxes[1:]:
        own = valid.loc[valid["shop"] == box["label"], "revenue"]
        q1, median, q3 = own.quantile([0.25, 0.5, 0.75])
        assert [box["q1"], box["median"], box["q3"]] == pytest.approx([q1, median, q3])
        outside = own[(own < q1 - 1.5 * (q3 - q1)) | (own > q3 + 1.5 * (q3 - q1))]
        assert sorted(box["points"][0] + box["points"][1]) == sorted(outside)
    assert boxes[0]["skipped"] == "fewer than 10 values in the group"


def test_under_a_baseline_the_boxes_are_this_runs_and_the_fences_are_not(tmp_path):
    old = pd.DataFrame({"g": ["a", "b"] * 20, "x": np.tile([49, 49, 50, 50, 51, 51, 50, 50], 5)})
    keys = {"group_by": "g", "columns": "x", "method": "iqr", "output": tmp_path}
    first = farout.clean(old, **keys)
    new = pd.concat([old.assign(x=old["x"] + 40), pd.DataFrame({"g": ["new"], "x": [1]})])
    result = farout.clean(new, baseline=first.path.name, **keys)
    _, box, _, unseen = charts(result.report, "boxes")[0]["boxes"]
    assert (box["median"], box["n"], box["extremes"]) == (90, 20, 20)
    assert box["upper"] == first.fences["upper"][0]
    assert unseen["skipped"] == "the baseline has no such group"
    assert result.manifest["baseline"]["description"] in html.unescape(result.report)


def test_the_box_plot_has_the_fence_that_flags():
    result = farout.clean(pd.DataFrame({"x": [1, 2, 3, 4, 5, 9]}), columns="x", method="iqr")
    assert charts(result.report, "boxes")[0]["boxes"][0]["upper"] == 8.5 == result.flagged["upper"][0]


def test_flags_are_ranked_by_impact_and_explained(sales_run):
    first, second, third, *_ = table(sales_run.report, "flags")
    assert [row["Row"] for row in (first, second, third)] == ["31", "11", "21"]
    assert (first["id"], first["shop"], first["Value"], first["Impact"]) == (
        "1030",
        "north",
        "180,000",
        "360,000",
    )
    assert first["Reason"].startswith("Above the expected range")
    assert value(first["Outcome"].removeprefix("cap → ")) == sales_run.treated["revenue"][30]


def test_the_largest_unassessed_cells_come_first(sales_run):
    rows = [row for row in table(sales_run.report, "unassessed") if row["Column"] == "revenue"]
    assert [(row["Row"], row["Value"]) for row in rows] == [("42", "7,000"), ("41", "12.5")]
    assert rows[0]["Reason"] == "fewer than 10 values in the group"


def test_impact_adds_up_group_by_group(sales, sales_run):
    *lines, total = table(sales_run.report, "impact")
    shop = sales["shop"].where(sales["visits"] >= 0)
    before = (2 * sales["revenue"]).groupby(shop).sum()
    after = (2 * sales_run.treated["revenue"]).groupby(shop).sum()
    assert lines[0]["Group"] == "north"
    for heading, sums in (("As read", before), ("Treated", after)):
        assert {line["Group"]: value(line[heading]) for line in lines} == pytest.approx(dict(sums), abs=0.5)
        assert value(total[heading]) == pytest.approx(sums.sum(), abs=0.5)


def test_scatters_mark_the_flagged_rows_of_their_own_group(sales, sales_run):
    pooled, *by_shop = charts(sales_run.report, "fit")
    extremes = {y for y, level in zip(pooled["y"], pooled["level"], strict=True) if level == 2}
    assert extremes == {38_000, 9_800, 180_000}
    assert len(by_shop) == 3
    for plot in by_shop:
        assert any(set(plot["y"]) <= set(own) for _, own in sales.groupby("shop")["revenue"])


def test_the_time_plot_is_in_time_order(sales, sales_keys):
    keys = {key: sales_keys[key] for key in ("order_by", "method")}
    plot = charts(
        farout.clean(sales.sample(frac=1, random_state=0), columns="revenue", **keys).report, "timelines"
    )[0]["plots"][0]
    assert plot["y"] == sales["revenue"].tolist()
    assert plot["x"][0] == pd.Timestamp("2026-01-01").timestamp() * 1000


@pytest.mark.parametrize(
    ("treatment", "outcome"), [("keep", "kept"), ("drop", "row dropped"), ("blank", "blanked")]
)
def test_each_flag_says_what_became_of_it(treatment, outcome):
    frame = pd.DataFrame({"x": [4, 5, 6, 7, 5, 90, np.inf]})
    rows = table(farout.clean(frame, columns="x", method="iqr", treat=treatment).report, "flags")
    assert [(row["Value"], row["Outcome"]) for row in rows] == [("infinity", outcome), ("90", outcome)]
    assert rows[0]["Reason"].startswith("Not a finite number.")


def test_the_evidence_does_not_depend_on_pieces(sales, sales_keys, request):
    def evidence():
        page = farout.clean(sales[:200], **sales_keys | {"models": []}).report
        return (
            charts(page, "boxes"),
            charts(page, "timelines"),
            table(page, "flags"),
            table(page, "unassessed"),
        )

    whole = evidence()
    request.getfixturevalue("small_pieces")
    assert evidence() == whole


def test_many_groups_give_a_small_file_that_keeps_the_worst():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": np.arange(500_000) % 100_000, "x": rng.lognormal(0, 1, 500_000)})
    frame["y"] = frame["x"] + rng.normal(0, 1, 500_000)
    frame.loc[123_456, "y"] = 1e12
    page = farout.clean(frame, group_by="g", method="iqr", min_group_size=1, models="y ~ x").report
    assert len(page.encode()) < 1_000_000
    assert table(page, "flags")[0]["Row"] == "123457"
    assert max(charts(page, "fit")[0]["y"]) == 1e12


def test_many_columns_with_long_names_stay_under_3_mb():
    values = np.random.default_rng(2).standard_t(2, (1500, 230))
    frame = pd.DataFrame(values, columns=[f"{'測' * 300}{i}" for i in range(230)])
    frame["g"], frame["t"] = [f"{'<' * 300}{i % 25}" for i in range(1500)], np.arange(1500)
    page = farout.clean(frame, group_by="g", order_by="t", method="iqr").report
    assert len(page.encode()) < 3_000_000
    assert len(charts(page, "histogram")) == 200
    assert "Not shown: 30 columns" in page


def test_a_page_that_would_be_too_large_charts_fewer_columns(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 12)), columns=list("abcdefghijkl"))
    limit = len(farout.clean(frame, method="iqr").report.encode()) - 1000
    monkeypatch.setattr("farout.reports.page.MAX_BYTES", limit)
    page = farout.clean(frame, method="iqr").report
    assert len(page.encode()) <= limit
    assert len(charts(page, "histogram")) == 8


NEEDED = {"bounds": {"upper": 5000}, "residual": {"formula": "revenue ~ visits"}}


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_its_boxes_and_reasons(sales, name):
    keys = {"group_by": "shop", "order_by": "day", "small_groups": "parent"}
    frame = sales.assign(revenue=sales["revenue"].mask(sales.index >= 540, 555.55))
    result = farout.clean(frame, columns="revenue", method={"name": name} | NEEDED.get(name, {}), **keys)
    boxes = {box["label"]: box for box in charts(result.report, "boxes")[0]["boxes"][1:]}
    medians = frame.groupby("shop")["revenue"].median()
    assert {label: box["median"] for label, box in boxes.items()} == pytest.approx(dict(medians))
    assert sum(box["outliers"] + box["extremes"] for box in boxes.values()) == len(result.flagged) > 0
    findings = result.flagged["finding"].fillna(result.flagged["row"])  # a run is listed once
    assert {int(row["Row"]) for row in table(result.report, "flags")} == set(findings)


@pytest.mark.parametrize(
    ("keys", "label"),
    [
        (pa.array([2**63 - 1] * 6, pa.uint64()), "9223372036854775807"),
        (pa.array([1] * 6, pa.timestamp("ns", "UTC")), "1970-01-01 00:00:00.000000001Z"),
        (pa.array([3_000_000] * 6, pa.date32()), "10183-09-21"),
        (pa.array(["a"] * 6).dictionary_encode(), "a"),
        (pa.array([90] * 6, pa.duration("s")), "0:01:30"),
        (pa.array([None] * 6, pa.string()), "(null)"),
        (pa.array([""] * 6), "(empty)"),
    ],
    ids=lambda own: str(getattr(own, "type", "")),
)
def test_groups_of_any_type_are_named(keys, label):
    frame = pa.table({"g": keys, "x": [1, 2, 3, 4, 5, 90]})
    page = farout.clean(frame, columns="x", group_by="g", method="iqr", min_group_size=1).report
    assert table(page, "flags")[0]["g"] == label


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s")], ids=str)
def test_a_date_as_a_predictor_is_drawn_in_days(kind):
    days = pa.array(range(20_000, 20_030), pa.int32()).cast(pa.date32()).cast(kind)
    frame = pa.table({"day": days, "x": [*np.arange(29) + np.arange(29) % 3, 900]})
    (plot,) = charts(farout.clean(frame, columns="x", method="iqr", models="x ~ day").report, "fit")
    assert plot["x"] == list(range(20_000, 20_030)) and plot["lines"]["with"][0][0] == 20_000


def test_a_term_that_cannot_be_estimated_says_so():
    frame = pd.DataFrame({"x": [2, 2, 2, 2, 30], "y": [1.0, 2, 3, 4, 50]})
    page = farout.clean(frame, columns="y", method="iqr", models="y ~ x").report
    assert table(page, "models")[1]["Without flagged rows"] == "not estimable"


def test_every_cause_is_worded_as_likely():
    assert reasons.CAUSES.keys() >= set(CAUSES) - {"unknown"}
    prices = np.random.default_rng(3).normal(80, 5, 300).round(2)
    prices[7] = 8420
    flag = table(farout.clean(pd.DataFrame({"price": prices})).report, "flags")[0]
    assert flag["Reason"].endswith("Likely a slipped decimal point.") and flag["Likely value"] == "84.2"


def test_a_flag_shows_its_time_its_row_and_a_probable_value(sales, sales_run):
    flag, north = table(sales_run.report, "flags")[0], sales.loc[sales["shop"] == "north", "revenue"]
    assert flag["day"] == "2026-01-02 06:00:00"
    assert value(flag["Likely value"].removeprefix("about ")) == pytest.approx(north.median(), rel=0.02)
    context = re.search('<tr class="context">(.*?)</tr>', sales_run.report)[1]
    assert re.findall("<i>(.*?)</i> <bdi>(.*?)<", context) == [("visits", str(sales["visits"][30]))]


def test_every_group_with_flags_has_a_time_plot(sales):
    frame = sales.assign(a=sales["revenue"], b=sales["revenue"], c=sales["revenue"])
    keys = {"group_by": "shop", "order_by": "day", "method": "iqr"}
    result = farout.clean(frame, columns=["revenue", "a", "b", "c"], **keys)
    drawn = [p for chart in charts(result.report, "timelines") for p in chart["plots"] if not p["spare"]]
    assert sum(np.count_nonzero(plot["level"]) for plot in drawn) == len(result.flagged)


def test_the_top_says_when_the_answer_depends_on_the_fences(sales_run):
    x = np.random.default_rng(0).lognormal(0, 1, 500)
    result = farout.clean(pd.DataFrame({"x": x, "y": x**2}), method="iqr", models="y ~ x")
    depends = "The answer depends on the choice of fences"
    assert [depends in run.report.split("<nav")[0] for run in (result, sales_run)] == [True, False]


def test_the_coefficients_show_the_error_that_a_shift_is_counted_in(sales_run):
    term = next(row for row in table(sales_run.report, "models") if row["Term"].startswith("visits"))
    without, with_them = (value(term[fit].split()[0]) for fit in ("Without flagged rows", "With them"))
    shift = (with_them - without) / value(term["Plain std. error"])
    assert shift == pytest.approx(value(term["Shift in those"]), rel=0.1)


@pytest.mark.parametrize(
    "keys", [{"group_by": "shop"}, {"order_by": "day"}, {"models": "revenue ~ shop"}, {"columns": "visits"}]
)
def test_a_hidden_column_is_refused_where_the_report_needs_it(sales, keys):
    with pytest.raises(InputError, match=f"`hidden_columns`, but `{next(iter(keys))}`"):
        farout.clean(sales, method="iqr", hidden_columns=["Shop", "day", "visits"], **keys)
