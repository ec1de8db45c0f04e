"""`farout run --direct` and `farout demo --direct`, as a user meets them."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def sales(tmp_path):
    pq.write_table(pa.table({"os": ["a"] * 12, "revenue": [*range(1, 12), 900]}), tmp_path / "sales.parquet")


def test_one_file_gives_a_whole_run_folder(cli, sales):
    options = ["--by", "os", "--column", "revenue", "--method", "iqr", "--treat", "extreme=drop"]
    status, out, _ = cli("run", "sales.parquet", "--direct", "--json", "--output", "out", *options)
    (run,) = json.loads(out)["runs"]
    assert (status, run["table"], run["status"]) == (0, "sales", "passed")
    assert run["rows"] == {"source": 12, "treated": 11, "quarantined": 1}
    assert run["flags"] == {"outlier": 0, "extreme": 1}
    assert Path(run["path"]) == Path("out", "sales", run["run_id"]).resolve()
    tables = {f"{name}.parquet" for name in ("flagged", "treated", "changes", "quarantine", "fences")}
    others = {"profile.json", "regression.json", "report.html", "manifest.json", "inputs"}
    assert tables | others <= {path.name for path in Path(run["path"]).iterdir()}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "source: sales.parquet\n    grup_by: [os]",
            "line 4 (tables.t.grup_by): unknown key 'grup_by'. Did you mean 'group_by'?",
        ),
        (
            "source: sales.parquet\n    method: {name: iqr, outleir: 2}",
            "line 4 (tables.t.method.outleir): unknown key 'outleir'. Did you mean 'outlier'?",
        ),
        ("source: sales.parquet\n    method: iqrr", "unknown method 'iqrr'. Did you mean 'iqr'?"),
        (
            "source: sales.parquet\n    treat: {extreme: capp}",
            "unknown treatment 'capp'. Did you mean 'cap'?",
        ),
        ("source: sales.parquet\n    treat: {missing: cap}", "cannot fill a missing value"),
        ("source: sales.parquet\n    columns: [revenu]", "no such column. Did you mean 'revenue'?"),
        ("source: sales.parquet\n    columns: [os]", "'os' holds string, not numbers"),
        ("source: sales.parquet\n    source: other.parquet", "line 4: the key 'source' appears twice"),
        ("source: nowhere.parquet", "nowhere.parquet"),
        ("group_by: [os]", "the key 'source' is required"),
        ("source: [unclosed", "not valid YAML"),
        ("source: " + "[" * 100, "nested more than 32 deep"),
    ],
)
def test_bad_input_gives_one_message_and_no_run_folder(cli, sales, table, message):
    Path("farout.yaml").write_text(f"tables:\n  t:\n    {table}\n")
    status, out, err = cli("run", "--direct")
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1
    assert not list(Path().rglob("treated.parquet"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(cli, sales, encoding):
    Path("farout.yaml").write_bytes("tables:\r\n  größe:\r\n    source: sales.parquet\r\n".encode(encoding))
    status, out, _ = cli("run", "--direct", "--json")
    assert (status, json.loads(out)["runs"][0]["table"]) == (0, "größe")


def test_one_table_s_failure_does_not_stop_the_others(cli, sales):
    Path("farout.yaml").write_text("tables: {a: {source: gone.csv}, b: {source: sales.parquet}}")
    status, out, _ = cli("run", "--direct", "--json")
    first, second = json.loads(out)["runs"]
    assert (status, first["status"], second["status"]) == (2, "failed", "passed")
    assert "gone.csv" in first["error"]


def test_a_table_with_no_rows_is_blocked(cli):
    Path("empty.csv").write_text("os,revenue\n")
    pq.write_table(pa.table({"os": ["a"], "revenue": [1.0]}).slice(1), "empty.parquet")
    for name in ("empty.csv", "empty.parquet"):
        status, out, _ = cli("run", name, "--direct", "--json", "--by", "os", "--model", "revenue ~ os")
        assert (status, json.loads(out)["runs"][0]["status"]) == (1, "blocked")


def test_a_table_with_every_row_quarantined_is_blocked(cli, sales):
    table = {
        "source": "sales.parquet",
        "group_by": "os",
        "contract": {"rules": "revenue < 0"},
        "treat": "median",
    }
    Path("farout.yaml").write_text(json.dumps({"tables": {"t": table}}))
    status, out, _ = cli("run", "--direct", "--json")
    assert (status, json.loads(out)["runs"][0]["rows"]["quarantined"]) == (1, 12)


def test_the_demo_finds_its_planted_faults(cli):
    status, out, _ = cli("demo", "--direct", "--json")
    (run,) = json.loads(out)["runs"]
    folder = Path(run["path"])
    assert (status, run["rows"]["quarantined"], run["flags"]["extreme"]) == (0, 5, 8)
    assert json.loads((folder / "profile.json").read_text())["revenue"]["pooled"]["flags"] > 400
    assert len(pd.read_parquet(folder / "changes.parquet")) == 8
    (model,) = json.loads((folder / "regression.json").read_text())
    slope = {name: fit["coefficients"][1]["estimate"] for name, fit in model["fits"].items()}
    assert slope["with"] > 1.5
    assert slope["treated"] == pytest.approx(0.8, abs=0.03)
    assert model["verdict"] == "heterogeneous"
    assert [(each["load"], each["kind"]) for each in run["incidents"]] == [("2026-04-27", "duplicate_rows")]


def test_help_and_clean_import_only_what_they_need():
    code = """
import sys, farout.cli.main
farout.cli.main.parser()
assert not {"numpy", "pydantic", "pyarrow"} & set(sys.modules)
import pyarrow
farout.clean(pyarrow.table({"x": [1.5, 2, 3, 4, 90]}))
assert not {"prefect", "sklearn", "pandera"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""


def test_percentages_mixed_with_fractions_are_not_guessed(cli):
    Path("rates.csv").write_text("store,rate\na,5%\nb,6%\nc,4%\nd,0.07\n")
    status, _, err = cli("run", "rates.csv", "--direct")
    assert status == 2
    assert "mixes percentages with bare fractions" in err


def test_a_long_integer_among_fractions_is_never_rounded(cli):
    Path("t.csv").write_text("g,x\na,1.5\na,9007199254740993\na,9007199254740992\na,-2.5\n")
    _, out, _ = cli("run", "t.csv", "--direct", "--json", "--column", "x")
    folder = Path(json.loads(out)["runs"][0]["path"])
    assert pd.read_parquet(folder / "treated.parquet")["x"].tolist() == [1.5, 2.0**53, -2.5]
    assert "9007199254740993" in pd.read_parquet(folder / "quarantine.parquet")["_raw"].item()


def test_control_characters_in_names_never_reach_the_terminal(cli, tmp_path):
    code = "\x1b]0;title\x07\x9b31m"
    (tmp_path / "t.csv").write_text(f"x,{code}y\n1,2\n", encoding="utf-8")
    status, out, err = cli("run", "t.csv", "--direct", "--column", "nope")
    assert (status, r"\x1b]0;title\x07\x9b31my" in err) == (2, True)
    assert not set("\x1b\x07\x9b") & set(out + err)


@pytest.mark.parametrize(("method", "treatment"), [("auto", "suggestion"), ("iqr", "cap")])
def test_the_advised_treatment_suits_the_method(cli, tmp_path, method, treatment):
    (tmp_path / "t.csv").write_text("x\n" + "1.5\n2.5\n3.5\n" * 20)
    out = cli("run", "t.csv", "--direct", "--method", method)[1]
    assert f"extreme={treatment}." in out
