"""Cells that share one fault are one finding: in the app, the report, the sheet and the commands."""

import csv
from pathlib import Path

import numpy as np
import pytest

from farout.methods.ordered.flatline import Flatline
from tests.reports.reading import table

EVIDENCE, SENTENCE = Flatline.evidence, f"{Flatline.evidence.capitalize()}."
SIGNED = ("--reviewer", "Ada", "--reason", "Frozen")


@pytest.fixture
def run(project, small_pieces):
    """A series that is stuck in rows 42 to 60 and 102 to 130."""
    x = np.random.default_rng(0).normal(size=150)
    x[40:60], x[100:130] = 1, 2
    project.write({"t": np.arange(150), "x": x, "run": [f"note; {i}" for i in range(150)]})
    project.configure(key="t", order_by="t", method="flatline")
    return project.run()


def reviewed_rows(project):
    return sorted(review["reviewed_row"] for review in project.json("review", "sales")["reviews"])


def export(project, name):
    project.text("review", "sales", "--export", name)
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def test_the_report_and_explain_give_the_evidence_and_the_extent(run, project):
    flags = table((Path(run["path"]) / "report.html").read_text(), "flags")
    assert [(flag["Row"], flag["Reason"]) for flag in flags] == [
        ("102", f"The first of a run of 29 cells. {SENTENCE}"),
        ("42", f"The first of a run of 19 cells. {SENTENCE}"),
    ]
    explained = project.text("explain", "sales", "--row", 50)
    assert EVIDENCE in explained and "starts in row 42" in explained


def test_the_app_decides_the_cells_that_are_left(run, project, start):
    project.text("review", "sales", "--row", 42, "--accept", *SIGNED)
    app = start()
    assert sorted(app.values()) == [1, 2] and app.values(search="note; 55") == [1]
    assert SENTENCE in app.text("/queue") and sum(app.chart(1, "all")["focus"]) == 18
    assert app.decide(1, "wrong")["message"] == "Marked as wrong: 18 cells."
    assert reviewed_rows(project) == list(range(42, 61)) and app.values() == [2]


def test_a_sheet_has_a_line_for_each_undecided_finding_with_its_row(run, project):
    project.text("review", "sales", "--row", 102, "--accept", *SIGNED)
    lines = export(project, "flags.csv")
    assert [(line["row"], line["cells"], line["evidence"], line["source.run"]) for line in lines] == [
        ("103", "28", EVIDENCE, "note; 102"),
        ("42", "19", EVIDENCE, "note; 41"),
    ]

    def save(**fields):
        with Path("flags.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, lines[0])
            writer.writeheader()
            writer.writerow(lines[0] | fields)

    save(correction=5)
    assert "one number cannot correct" in project.refusal("review", "sales", "--import", "flags.csv", *SIGNED)
    save(decision="wrong")
    assert len(project.json("review", "sales", "--import", "flags.csv", *SIGNED)["reviews"]) == 28
    assert [line["row"] for line in export(project, "rest.csv")] == ["42"]
    project.text("review", "sales", "--row", 110, "--finding", "--withdraw", *SIGNED)
    assert reviewed_rows(project) == []
