"""Stray text costs a row only in a column whose numbers or dates the run uses."""

import pandas as pd
import pyarrow.parquet as pq
import pytest

import farout

Y = [f"{n % 7}.50" for n in range(29)] + ["see note"]


@pytest.fixture
def clean(tmp_path):
    days = ["unknown"] + [f"2024-01-{day:02}" for day in range(2, 31)]
    rows = [f"{days[n]},{n % 9},{Y[n]},{1990 + n % 3 if n != 5 else 'old'}" for n in range(30)]
    (tmp_path / "t.csv").write_text("\n".join(["day,x,y,year", *rows]))

    def run(source=None, **keys):
        source = {"path": str(tmp_path / "t.csv")} | (source or {})
        return farout.clean(source, **{"columns": ["x"], "method": "iqr", "output": tmp_path / "out"} | keys)

    return run


def test_unused_columns_are_kept_as_written(clean, cli, tmp_path):
    result = clean()
    assert result.treated["y"].tolist() == Y
    assert "Kept as text" in result.manifest["notices"][0]
    assert cli("replay", next(tmp_path.glob("out/*/*/manifest.json")).parent)[0] == 0


def test_by_default_only_a_measure_costs_rows(clean):
    assert clean(columns=None).quarantine["_raw"].tolist() == ["see note"]


@pytest.mark.parametrize(
    ("keys", "raw"),
    [
        ({"derived": {"z": "Y + 1"}}, "see note"),
        ({"exempt": "y > 5"}, "see note"),
        ({"models": "x ~ y"}, "see note"),
        ({"models": {"formula": "x ~ 1", "split": "year > 1990"}}, "old"),
        ({"method": {"name": "residual", "formula": "x ~ y"}}, "see note"),
        ({"contract": {"columns": {"y": {"checks": {"less_than": 9}}}}}, "see note"),
        ({"source": {"types": {"Y": "number"}}}, "see note"),
        ({"source": {"where": "y >= 0"}}, "see note"),
        ({"order_by": "day"}, "unknown"),
        ({"gates": {"max_age": "9000 days", "age_column": "day"}}, "unknown"),
        ({"baseline": {"column": "day", "to": "2024-01-20"}}, "unknown"),
    ],
)
def test_a_column_in_use_keeps_its_type(clean, keys, raw):
    assert clean(**keys).quarantine["_raw"].tolist() == [raw]


def test_a_published_table_keeps_every_row_and_every_unassessed_cell(tmp_path):
    columns = {
        "x": [str(n % 7) for n in range(60)],
        "release": [f"1.{n}" for n in range(60)],
        "grade": [f"{1 + n % 4}{'-' * (n % 3 > 0)}" for n in range(60)],
        "floor": [str(n % 9) if n % 25 else "ground" for n in range(60)],
        "born": [f"13/03/{30 + n}" for n in range(60)],
    }
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    farout.clean(
        tmp_path / "t.csv", columns="x", output=tmp_path / "out", publish=str(tmp_path / "t.parquet")
    )
    assert pq.read_table(tmp_path / "t.parquet").to_pydict() == columns | {"x": [n % 7 for n in range(60)]}


def test_the_run_reports_what_the_reader_skipped(clean, tmp_path):
    (tmp_path / "t.csv").write_text("Sales in May\n\nx,y\n" + "1,2\n" * 20)
    assert "'Sales in May'" in clean({"where": "y > 0"}).manifest["notices"][0]


def test_a_row_that_goes_anyway_retypes_nothing(clean, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,2\n" * 20 + "metres,seconds\n")
    assert clean().treated["y"].tolist() == [2] * 20
