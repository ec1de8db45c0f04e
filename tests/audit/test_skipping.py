import os
import shutil
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import duckdb
import pytest

CONTRACT = "columns: {x: {checks: {less_than: %d}}}"
MODEL = """
import pandera.pandas as pa

class Sales(pa.DataFrameModel):
    x: float

    @pa.check("x")
    def small(cls, x):
        return x < %d
"""


def test_an_unchanged_table_is_skipped_until_forced(project, sales):
    project.write(sales)
    project.configure()
    first = project.run()
    project.configure(retention="1 week", schedule="0 2 * * *")
    os.utime("sales.parquet")
    again = project.run()
    assert again | {"head": None} == first | {"head": None, "status": "skipped"}
    assert [run["same_as"] for run in project.json("runs", "--all")["runs"]] == [first["run_id"], None]
    assert project.run("--force")["status"] == "passed"


def test_new_content_of_the_same_size_and_time_is_run(project):
    path = Path("sales.csv")
    path.write_text("x\n11\n12\n13\n14\n10\n")
    project.configure(source="sales.csv")
    project.run()
    before = path.stat()
    path.write_text(path.read_text().replace("10", "99"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.flagged(project.run()) == [99]


@pytest.mark.parametrize("change", ["config", "contract", "version", "folder"])
def test_any_other_change_is_run(project, sales, monkeypatch, change):
    project.write(sales)
    Path("contract.yaml").write_text(CONTRACT % 5000)
    project.configure(contract="contract.yaml")
    first = project.run()
    if change == "config":
        project.configure(contract="contract.yaml", method={"name": "iqr", "outlier": 2})
    elif change == "contract":
        Path("contract.yaml").write_text(CONTRACT % 1000)
    elif change == "version":
        monkeypatch.setattr("farout.version.VERSION", "99.0")
    else:
        shutil.rmtree(first["path"])
    assert [project.run()["status"] for _ in range(2)] == ["passed", "skipped"]


def test_a_contract_in_python_is_compared_and_replayed_without_running_it(project, sales):
    project.write(sales)
    Path("sales_contract.py").write_text(MODEL % 1000)
    project.configure(contract="sales_contract:Sales")
    assert [project.run()["status"] for _ in range(2)] == ["passed", "skipped"]
    Path("sales_contract.py").write_text(MODEL % 999)
    run = project.run()
    assert (run["status"], run["rows"]["quarantined"]) == ("passed", 1)
    assert "taken as recorded" in project.text("replay", run["path"])


@pytest.mark.parametrize(
    ("name", "edited", "outside", "inside"),
    [
        ("plain", "plain_limits.py", "from plain_limits import LIMIT", "pass"),
        ("late", "late_rules/deep/limits.py", "", "from late_rules.deep.limits import LIMIT"),
        ("shop.contract", "shop/limits.py", "from .between import LIMIT", "pass"),
    ],
)
def test_an_edit_to_a_module_that_the_contract_imports_is_run(
    project, sales, monkeypatch, name, edited, outside, inside
):
    monkeypatch.syspath_prepend(Path.cwd())
    Path(edited).parent.mkdir(parents=True, exist_ok=True)
    Path(edited).write_text("LIMIT = 5000")
    Path(edited).with_name("between.py").write_text("from . import limits\nLIMIT = limits.LIMIT")
    model = MODEL.replace("return x < %d", f"{inside}; return x < LIMIT")
    Path(f"{name.replace('.', '/')}.py").write_text(outside + model)
    project.write(sales)
    project.configure(contract=f"{name}:Sales")
    assert project.run()["rows"]["quarantined"] == 0
    Path("unrelated.py").write_text("LIMIT = 1")
    assert project.run()["status"] == "skipped"
    Path(edited).write_text("LIMIT = 999")
    run = project.run()
    assert (run["status"], run["rows"]["quarantined"]) == ("passed", 1)


def test_an_edit_to_a_contract_in_the_running_script_is_run(project, sales, monkeypatch):
    project.write(sales)
    project.configure(contract="running_script:Sales")
    for limit, quarantined in ((5000, 0), (999, 1)):
        Path("nightly.py").write_text(MODEL % limit)
        spec = spec_from_file_location("running_script", "nightly.py")
        monkeypatch.setitem(sys.modules, spec.name, script := module_from_spec(spec))
        spec.loader.exec_module(script)
        run = project.run()
        assert (run["status"], run["rows"]["quarantined"]) == ("passed", quarantined)
    assert project.run()["status"] == "skipped"


def test_a_blocked_table_stays_blocked(project, sales):
    project.write(sales)
    project.configure(gates={"max_flagged": 0})
    first, again = project.run(status=1), project.run(status=1)
    assert (again["status"], again["path"]) == ("blocked", first["path"])


def test_a_database_is_compared_by_its_rows(project):
    def execute(statement):
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute(statement)

    execute("create table sales as select range as x from range(20)")
    project.configure(source={"url": "shop.duckdb", "table": "sales"})
    project.run()
    execute("create table other as select 1")
    assert project.run()["status"] == "skipped"
    execute("update sales set x = 500 where x = 3")
    assert project.flagged(project.run()) == [500]


def test_a_run_whose_publish_did_not_finish_is_not_skipped(project, sales, monkeypatch):
    project.write(sales)
    project.configure(publish={"path": "clean.parquet"})
    with monkeypatch.context() as patch:
        patch.setattr("farout.publish.publisher.Publisher.publish", lambda *_, **__: 1 / 0)
        failed = project.run(status=3)
    assert project.json("show", failed["run_id"])["status"] == "failed"
    assert [project.run()["status"] for _ in range(2)] == ["passed", "skipped"]
    assert Path("clean.parquet").exists()
