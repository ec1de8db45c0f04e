import numpy as np
import pytest


def test_explain_tells_the_value_fences_method_and_treatment(project, sales, small_pieces):
    sales["x"][1], sales["x"][2] = -5.0, 52.0
    project.write(sales)
    project.configure(
        key="id",
        derived={"shop": "upper(store)"},
        group_by="shop",
        treat={"extreme": "median", "outlier": "drop"},
        contract={"columns": {"x": {"checks": {"ge": 0}}}},
        exempt=[{"where": "x = 52", "reason": "flat fare"}],
    )
    project.run()
    row = project.json("explain", "sales", "--key", 104)
    (cell,) = row["cells"]
    q1, q3 = np.quantile([sales["x"][0], *sales["x"][3:20]], [0.25, 0.75])
    assert (row["row"], row["group"], cell["value"], cell["treated"]) == (5, {"shop": "A"}, "1400", "15")
    assert (cell["flag"]["method"], cell["flag"]["level"], cell["change"]["treatment"]) == (
        "iqr",
        "extreme",
        "median",
    )
    assert [fences["upper"] for fences in cell["fences"]] == [pytest.approx(q3 + 1.5 * (q3 - q1))]
    told = {
        2: "Quarantined: x: ",
        3: "exempt (flat fare)",
        5: "Treatment: median",
        30: "was dropped",
        40: "x = 109: not flagged",
    }
    for number, words in told.items():
        assert words in project.text("explain", "sales", "--row", number)
    assert "No row has id=7" in project.refusal("explain", "sales", "--key", 7)


@pytest.mark.parametrize(
    ("keys", "row"),
    [
        ({"method": "log_iqr"}, 1),
        ({"group_by": "store", "min_group_size": 21}, 2),
        ({"method": [], "multivariate": {"name": "mahalanobis", "columns": ["x", "y"]}}, 3),
    ],
)
def test_explain_says_that_a_cell_was_not_assessed(project, sales, keys, row):
    sales["x"][0] = 0.0
    project.write(sales | {"y": [None if i == 2 else i * 7 % 11 for i in range(40)]})
    project.configure(**keys)
    (reason,) = project.read(project.run(), "manifest.json")["columns"]["x"]["not_assessed"]
    assert project.json("explain", "sales", "--row", row)["cells"][0]["not_assessed"] in reason


@pytest.mark.parametrize("key", ["id", None])
def test_diff_finds_what_moved_though_the_rows_are_reordered(project, sales, key):
    project.write(sales)
    project.configure(key=key, group_by="store")
    old = project.run()
    sales["x"][20:] = [x + 10 for x in sales["x"][20:]]
    sales["x"][29], sales["x"][35] = 119.0, 900.0
    project.write({name: values[::-1] for name, values in sales.items()})
    project.configure(key=key, group_by="store", min_group_size=5)
    new = project.run()
    found = project.json("diff", old["run_id"], new["run_id"])
    assert found["config"] == [{"name": "min_group_size", "old": 10, "new": 5}]
    assert {"name": "flags.extreme", "old": 1, "new": 2} in found["counts"]
    assert [each["group"] for each in found["fences"]["moved"]["shown"]] == [{"store": "b"}]
    assert [[f["value"] for f in found["flags"][way]["shown"]] for way in ("came", "went")] == [[900], [119]]
    assert "Flags that came: 1" in project.text("diff", old["run_id"], new["run_id"])
    assert "The flags are the same." in project.text("diff", new["run_id"], new["run_id"])
