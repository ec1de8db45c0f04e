import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

WHO = ("--reviewer", "finance", "--reason", "checked the invoice")


@pytest.fixture
def first(project, sales):
    project.write(sales)
    project.configure(key="id", group_by="store", treat={"extreme": "blank"})
    return project.run()


def _reversed(columns):
    return {name: values[::-1] for name, values in columns.items()}


def _by_id(project, run):
    return dict(zip(*project.read(run, "treated").select(["id", "x"]).to_pydict().values(), strict=True))


def test_decisions_follow_the_key_and_lapse_when_the_value_changes(project, sales, first):
    project.text("review", "sales", "--key", 104, "--correct", 14, *WHO)
    project.text("review", "sales", "--row", 30, "--accept", *WHO)
    project.text("review", "sales", "--key", "id=100", "--wrong", *WHO)
    assert "came after this run" in project.text("explain", "sales", "--row", 5)
    assert project.run()["status"] == "passed"
    project.write(_reversed(sales) | {"id": [str(each) for each in sales["id"][::-1]]})
    run = project.run()
    treated = _by_id(project, run)
    assert (treated["104"], treated["129"], treated["100"]) == (14, 119, None)
    assert project.flagged(run) == [1400, 10]
    assert "corrected to 14 by finance" in project.text("explain", "sales", "--key", 104)
    assert project.json("replay", "sales")["ok"]
    sales["x"][29] = 120.0
    project.write(sales)
    run = project.run()
    assert project.flagged(run) == [10, 1400, 120]
    assert project.read(run, "manifest.json")["reviews"] == {
        "applied": 2,
        "lapsed": 1,
        "ambiguous": 0,
        "unmatched": 0,
    }
    assert "id=129" in run["notices"][0]


def test_the_latest_decision_holds_and_can_be_withdrawn(project, first):
    for decision, value in ((["--accept"], 1400), (["--correct", 15.5], 15.5), (["--withdraw"], None)):
        project.text("review", "sales", "--key", 104, *decision, *WHO)
        assert _by_id(project, project.run())[104] == value
    assert project.json("review", "sales") == {"reviews": []}


@pytest.mark.parametrize("key", ["id", None])
def test_an_ambiguous_match_is_reported_and_not_applied(project, sales, key):
    sales["tags"] = [[each, None] for each in sales["id"]]
    project.write(sales)
    project.configure(key=key, group_by="store")
    project.run()
    project.text("review", "sales", "--row", 5, "--accept", *WHO)
    project.write(_reversed(sales) | {"added": [1] * 40})
    assert project.flagged(project.run()) == [119]
    project.text(
        "review", "sales", "--row", 36, "--accept", "--reviewer", "sales", "--reason", "checked again"
    )
    assert len(project.json("review", "sales")["reviews"]) == 1
    assert ("at id=104" if key else "at row 36 of run") in project.text("review", "sales")
    project.write({name: [*values, values[4]] for name, values in sales.items()})
    run = project.run()
    assert project.flagged(run) == [1400, 119, 1400]
    assert "several rows match" in run["notices"][0]


def test_keys_and_values_beyond_two_to_the_53_are_told_apart(project):
    big = 2**60
    project.write({"id": [big + i for i in range(12)], "x": [*range(10), big, big + 1]})
    project.configure(key="id")
    project.run()
    project.text("review", "sales", "--key", big + 11, "--accept", *WHO)
    assert project.read(project.run(), "flagged")["row"].to_pylist() == [11]
    project.write({"id": [big + i for i in range(12)], "x": [*range(10), big, big + 2]})
    assert project.read(project.run(), "flagged")["row"].to_pylist() == [11, 12]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--row", 1, "--accept"), "a name and a reason"),
        (("--row", 99, "--accept", *WHO), "no row 99"),
        (("--row", 1, *WHO), "--accept, --wrong or --correct"),
        (("--key", 1, "--accept", *WHO), "no `key`"),
        (("--row", 1, "--column", "y", "--accept", *WHO), "did not assess"),
        (("--row", 1, "--correct", 2.5, *WHO), "cannot take 2.5"),
        (("--row", 1, "--correct", 300, *WHO), "cannot take 300"),
        (("--row", 1, "--correct", "nan", *WHO), "cannot take nan"),
        (("--row", 1, "--withdraw", *WHO), "no review"),
        (("--row", 5, "--wrong", *WHO), "no value"),
        (("--row", 6, "--accept", *WHO), "never assessed"),
    ],
)
def test_a_review_that_could_not_apply_is_refused(project, arguments, cause):
    project.write({"x": pa.array([1, 2, 3, 4, None, -1], pa.int8())})
    project.configure(contract={"columns": {"x": {"nullable": True, "checks": {"ge": 0}}}})
    project.run()
    assert cause in project.refusal("review", "sales", *arguments)
    assert project.json("verify")["entries"] == 1


def test_a_correction_that_breaks_the_contract_is_held_back_and_explained(project, sales):
    project.write(sales)
    project.configure(contract={"columns": {"x": {"checks": {"ge": 0}}}})
    project.run()
    project.text("review", "sales", "--row", 5, "--correct", -14, *WHO)
    project.run()
    told = project.text("explain", "sales", "--row", 5)
    assert ("correction, which left it" in told, "break the contract" in told) == (True, True)


def test_a_sheet_may_come_back_with_semicolons_and_decimal_commas(project, first):
    Path("flags.csv").write_text("\ufeffrow;column;decision;correction\n5;x;correct;1.400\n", "utf-8")
    assert "thousands mark" in project.refusal("review", "sales", "--import", "flags.csv", *WHO)
    Path("flags.csv").write_text("\ufeffrow;column;decision;correction\n5;x;correct;1.014,25\n", "utf-8")
    assert (
        project.json("review", "sales", "--import", "flags.csv", *WHO)["reviews"][0]["correction"] == 1014.25
    )


def test_a_sheet_is_safe_to_open_and_comes_back_whole_or_not_at_all(project, sales):
    column, key = "=1+1", "@id"
    project.write({key: sales["id"], "store": sales["store"], column: [-x for x in sales["x"]]})
    project.configure(key=key, group_by="store", columns=[column])
    project.run()
    project.text("review", "sales", "--export", "flags.csv")
    assert "exists" in project.refusal("review", "sales", "--export", "flags.csv")
    lines = list(csv.DictReader(Path("flags.csv").read_text("utf-8-sig").splitlines()))
    assert [(line["key"], line["column"], line["value"]) for line in lines] == [
        ("'@id=104", "'=1+1", "-1400"),
        ("'@id=129", "'=1+1", "-119"),
    ]

    def save(second):
        with Path("flags.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, lines[0])
            writer.writeheader()
            writer.writerows([lines[0] | {"decision": "Correct", "correction": "-14"}, lines[1] | second])

    save({"decision": "acept"})
    assert "line 3: 'acept'" in project.refusal("review", "sales", "--import", "flags.csv", *WHO)
    assert project.json("review", "sales") == {"reviews": []}
    save({"decision": "accept", "reviewer": "sales", "reason": "a large order"})
    project.text("review", "sales", "--import", "flags.csv", *WHO)
    assert "accepted as real by sales" in project.text("review", "sales")
    run = project.run()
    assert (project.flagged(run), project.read(run, "changes")["new"].to_pylist()) == ([-1400], ["-14"])
    assert "Import it into that run" in project.refusal(
        "review", run["run_id"], "--import", "flags.csv", *WHO
    )


def test_a_sheet_has_the_flags_of_all_partitions_and_comes_back_after_more_runs(project):
    def load(odd_by_day):
        values = [x for odd in odd_by_day for x in [50, 51, 49, 52] * 10 + [odd]]
        project.write({"id": range(len(values)), "day": [n // 41 for n in range(len(values))], "x": values})
        return project.run()

    project.configure(key="id", partition_by="day", publish="clean.parquet")
    for odd_by_day in ([500, 600], [500, 900], [500, 900, 700]):
        load(odd_by_day)
    project.text("review", "sales", "--export", "flags.csv")
    lines = list(csv.DictReader(Path("flags.csv").read_text("utf-8-sig").splitlines()))
    assert [line["value"] for line in lines] == ["900", "700", "500"]
    with Path("flags.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, lines[0])
        writer.writeheader()
        writer.writerows(line | {"correction": line["value"][:2]} for line in lines)
    load([500, 900, 700, 50])
    project.text("review", "sales", "--import", "flags.csv", *WHO)
    project.run()
    assert sorted(pq.read_table("clean.parquet")["x"].to_pylist())[-3:] == [52, 70, 90]


def test_a_correction_reaches_what_is_derived_from_it(project):
    project.configure(columns=["x", "half", "other"], derived={"half": "x / 2", "other": "y"}, treat="drop")
    project.write({"x": [50, 51, 49, 52] * 5 + [5000], "y": [1, 2, 3] * 7})
    assert project.run()["rows"]["quarantined"] == 1
    project.text("review", "sales", "--row", 21, "--column", "x", "--correct", 50, *WHO)
    run = project.run()
    assert project.read(run, "treated")["x"].to_pylist()[20:] == [50]
    assert project.read(run, "flagged")["suggestion"].to_pylist() == [50, 25]
    assert project.json("replay", "sales")["ok"]
    assert "half" in project.text("explain", "sales", "--row", 21)


@pytest.mark.parametrize(("last", "keys"), [(500, [f"id={UUID(int=19)}"]), (19, [])])
def test_a_sheet_names_any_key_and_group(project, last, keys):
    ids = pa.array([UUID(int=n).bytes for n in range(20)], pa.binary(16)).cast(pa.uuid())
    project.write({"id": ids, " =a": pa.nulls(20, pa.string()), "b": [True] * 20, "x": [*range(19), last]})
    project.configure(key="id", group_by=[" =a", "b"])
    project.run()
    project.text("review", "sales", "--export", "flags.csv")
    lines = list(csv.DictReader(Path("flags.csv").read_text("utf-8-sig").splitlines()))
    assert [(line["key"], line["group"]) for line in lines] == [(key, "' =a=NULL, b=true") for key in keys]


def test_a_row_number_from_before_a_re_sort_is_refused_and_a_review_names_its_cell(project, sales):
    project.configure(key="id", group_by="store")
    project.write(sales)
    first = project.run()
    project.write({name: values[::-1] for name, values in sales.items()})
    project.run()
    decision = ("--row", 5, "--correct", 14, "--reviewer", "a", "--reason", "b")
    assert first["run_id"] in project.refusal("review", "sales", *decision)
    assert "id = 104, x = 1400" in project.text("review", first["run_id"], *decision)


@pytest.mark.parametrize(
    "typed", ["2026-01-01 04:00", "2026-01-01T05:00:00+01:00", "2026-01-01 04:00:00.000000Z"]
)
def test_a_time_in_a_key_is_found_however_it_is_typed(project, sales, typed):
    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(len(sales["id"]))]
    project.write(sales | {"id": times})
    project.configure(key="id")
    project.run()
    assert project.text("explain", "sales", "--key", typed).startswith("Row 5 ")
