"""Placeholders, derived columns, exemptions, votes and the profile."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import farout


def test_placeholders_are_blanked_and_logged_before_any_statistic():
    result = farout.clean(
        pa.table({"bmi": [0, 20, 21, 22, 23, -999]}), columns={"bmi": {"missing": [0, -999]}}
    )
    assert result.arrow("treated")["bmi"].to_pylist() == [None, 20, 21, 22, 23, None]
    assert result.changes[["row", "old", "reason"]].values.tolist() == [
        [1, "0", "placeholder"],
        [6, "-999", "placeholder"],
    ]
    assert result.flagged.empty
    assert result.profile["bmi"]["with"]["missing"] == 2


def test_missing_values_are_filled_from_their_group():
    table = pa.table({"g": list("aaaaabb"), "x": [0, 20, 21, 22, None, 0, None]})
    columns = {"x": {"missing": 0, "treat": {"missing": "median"}}}
    result = farout.clean(table, group_by="g", columns=columns, method="iqr")
    assert result.arrow("treated")["x"].to_pylist() == [21, 20, 21, 22, 21, None, None]


def test_a_placeholder_is_not_held_to_its_column_s_range():
    contract = {"columns": {"x": {"ge": 0, "nullable": True}}}
    result = farout.clean(
        pa.table({"x": [1, 2, -999, -5]}), columns={"x": {"missing": -999}}, contract=contract
    )
    assert result.arrow("treated")["x"].to_pylist() == [1, 2, None]


def test_a_derived_column_is_assessed_but_never_written():
    table = pa.table({"km": [10, 21, 29, 41, 50, 30], "hours": [1, 2, 3, 4, 5, 0.1]})
    keys = {"derived": {"speed": "km / hours"}, "columns": ["speed"], "method": "iqr"}
    dropped = farout.clean(table, treat="drop", **keys)
    assert dropped.flagged[["row", "column", "value"]].values.tolist() == [[6, "speed", 300]]
    assert dropped.arrow("treated") == table.slice(0, 5)
    assert farout.clean(table, treat="cap", **keys).arrow("treated") == table


def test_a_derived_column_can_be_a_group_and_skips_quarantined_rows():
    table = pa.table({"code": ["1", "1", "2", "2", "x"], "x": [1, 2, 3, 4, 5]})
    contract = {"columns": {"code": {"dtype": "int64"}}}
    result = farout.clean(table, derived={"n": "code::int"}, group_by="n", columns="x", contract=contract)
    assert result.fences["group"].tolist() == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("text", ["sum(x)", "lag(x) over ()", "nothing + 1", "x +"])
def test_sql_that_is_not_about_one_row_is_refused(text):
    with pytest.raises(farout.InputError, match="Cannot evaluate"):
        farout.clean(pa.table({"x": [1, 2]}), derived={"y": text})


def test_a_condition_alone_exempts_every_column():
    table = pa.table({"x": [1.0, 2.0, 3.0] * 5 + [99.0]})
    assert farout.clean(table, method="iqr", exempt="x = 99").manifest["columns"]["x"]["exempt"] == {
        "exempt": 1
    }


def test_exempt_cells_pass_unchanged_and_are_counted():
    table = pa.table({"fare": [5, 6, 7, 8, 52, 52, 40], "tip": [1, 2, 1, 2, 30, 1, 2]})
    exempt = [{"where": "fare = 52", "columns": ["fare"], "reason": "flat fare"}]
    result = farout.clean(table, columns=["fare", "tip"], method="iqr", treat="blank", exempt=exempt)
    assert result.flagged[["row", "column"]].values.tolist() == [[5, "tip"], [7, "fare"]]
    assert result.arrow("treated")["fare"].to_pylist() == [5, 6, 7, 8, 52, 52, None]
    assert result.fences["n"].tolist() == [5, 7]
    assert result.manifest["columns"]["fare"]["exempt"] == {"flat fare": 2}


@pytest.mark.parametrize(
    ("combine", "levels"),
    [
        ("any", {21: "outlier", 22: "extreme", 23: "extreme"}),
        ("majority", {22: "outlier", 23: "extreme"}),
        ("all", {23: "outlier"}),
    ],
)
def test_methods_vote(combine, levels):
    # The quartiles are 6.5 and 17.5, so the last three values lie 1.5, 3.5 and 7.5 IQRs out.
    table = pa.table({"x": [*range(1, 21), 34, 56, 100]})
    methods = [{"name": "iqr", "outlier": k, "extreme": 2 * k} for k in (1, 3, 6)]
    flagged = farout.clean(table, columns="x", method=methods, combine=combine).flagged
    assert dict(zip(flagged["row"], flagged["level"], strict=True)) == levels


def test_the_profile_matches_pandas(small_pieces):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.standard_t(2, (400, 2)).round(1), columns=["x", "y"]).assign(
        g=np.arange(400) % 3
    )
    frame.loc[::17, "x"] = np.nan
    columns = {"x": {"treat": {"extreme": "cap"}}, "y": {"treat": "drop"}}
    result = farout.clean(frame, group_by="g", columns=columns, method="iqr")
    flagged = result.flagged.query("column == 'x'")["row"] - 1
    for name, x in {"with": frame.x, "without": frame.x.drop(flagged), "treated": result.treated.x}.items():
        oracle = {"count": x.count(), "missing": x.isna().sum(), "mean": x.mean(), "median": x.median()}
        oracle |= {"mean_minus_median": x.mean() - x.median(), "variance": x.var(), "sd": x.std()}
        oracle |= {"cv": x.std() / abs(x.mean()), "skewness": x.skew(), "min": x.min(), "max": x.max()}
        oracle |= {"q1": x.quantile(0.25), "q3": x.quantile(0.75), "range": x.max() - x.min()}
        assert result.profile["x"][name] == pytest.approx(oracle)
    pooled = farout.clean(frame, columns="x", method="iqr")
    assert result.profile["x"]["pooled"]["flags"] == len(pooled.flagged)


def test_the_profile_knows_the_shape_and_what_chance_would_flag():
    normal = np.random.default_rng(2).normal(0, 1, 20_000)
    table = pa.table({"a": 10 + normal, "b": np.exp(normal)})
    profile = farout.clean(table, columns=["a", "b"], method="iqr").profile
    assert (profile["a"]["better_fit"], profile["b"]["better_fit"]) == ("normal", "lognormal")
    assert profile["a"]["flags_by_chance"] == pytest.approx(0.00698 * 20_000, rel=0.01)


def test_a_huge_outlier_does_not_spoil_the_statistics_without_it():
    table = pa.table({"x": [1e9 + 1, 1e9 + 2, 1e9 + 3, 1e9 + 4, 1e9 + 5, 1e150]})
    assert farout.clean(table, columns="x", method="iqr").profile["x"]["without"]["variance"] == 2.5


def test_a_placeholder_is_missing_in_derived_columns_and_impact_too():
    table = pa.table({"x": [50.0, 51, 49, 52] * 5 + [-999]})
    keys = {"columns": {"x": {"missing": [-999]}, "half": {}}, "derived": {"half": "x / 2"}, "impact": "x"}
    result = farout.clean(table, method="iqr", treat="drop", **keys)
    assert (len(result.flagged), len(result.treated)) == (0, 21)
    assert result.manifest["impact"] == {"before": 1010, "after": 1010}


def test_sql_on_columns_that_differ_only_in_case_is_refused():
    with pytest.raises(farout.InputError, match="cannot tell 'kg' from 'KG'"):
        farout.clean(pa.table({"kg": [1, 2, 3], "KG": [4, 5, 6]}), derived={"twice": '"KG" * 2'})


def test_names_that_look_like_numbers_keep_their_spelling(tmp_path):
    lines = ["release,code,tel,dose,x", "1.1,1E2,+441234567,0.5,1", "1.10,100,+331234567,0.25,2"]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    result = farout.clean(tmp_path / "t.csv", group_by=["release", "dose"], columns=["x"], method="iqr")
    assert result.treated.to_numpy().tolist() == [
        ["1.1", "1E2", "+441234567", 0.5, 1],
        ["1.10", "100", "+331234567", 0.25, 2],
    ]


def test_a_python_datetime_keeps_its_offset_although_pandera_is_imported():
    import pandera.pandas  # noqa: F401

    nine = datetime(2026, 1, 5, 9, tzinfo=timezone(timedelta(hours=2)))
    frame = pd.DataFrame({"at": pd.Series([nine] * 5, dtype=object), "x": [1.0, 2, 3, 4, 5]})
    assert farout.clean(frame, method="iqr").arrow("treated")["at"][0].as_py() == nine
