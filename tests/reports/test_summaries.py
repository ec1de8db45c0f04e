"""The terminal summary, the progress bars and the Markdown findings."""

import io
import math
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import farout
from farout.reports import words
from farout.reports.text.markdown import findings
from farout.reports.text.terminal import progress_bars, summary


def test_the_summary_says_what_a_reader_must_know(sales, sales_keys, tmp_path):
    keys = {key: sales_keys[key] for key in ("group_by", "method", "contract")}
    result = farout.clean(sales, output=tmp_path, models="revenue ~ visits", gates={"min_rows": 1000}, **keys)
    text = summary(result.path)
    assert text.startswith("table: blocked\nRead 600 rows in 4 groups by shop.")
    for expected in (
        "Failed gates\n  min_rows: ",
        f"revenue ~ visits: {result.regression[0]['verdict']}. {result.regression[0]['reason']}",
        "No treatment is chosen",
        "What to do\n  Nothing was published",
        "1 row: visits: greater_than_or_equal_to(0).",
        "4 cells of visits and revenue: fewer than 10 values in the group.",
        "Columns left out\n  id: ",
        f"Report: {result.path / 'report.html'}",
    ):
        assert expected in text


def test_the_advice_to_treat_does_not_contradict_a_correction(project, sales):
    project.write({"x": [*sales["revenue"][:9], 99_000]})
    project.configure()
    assert "the flagged values are unchanged. To choose one" in project.text("run", "--direct")
    project.text("review", "sales", "--row", 10, "--correct", 990, "--reviewer", "a", "--reason", "b")
    text = project.text("run", "--direct")
    assert "only corrected cells have changed" in text and "--treat extreme=cap" in text
    report = Path(project.json("show", "sales")["path"]) / "report.html"
    assert f"farout explain {report.parent.name} --row 10" in report.read_text()
    assert 'href="../../index.html"' in report.read_text()


def test_the_summary_shows_what_a_treatment_did_to_the_total(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5, 40]})
    text = summary(farout.clean(frame, columns="x", method="iqr", treat="cap", output=tmp_path).path)
    assert ["x", "iqr", "1", "0", "1", "55", "23", "-58.2%"] in [line.split() for line in text.splitlines()]
    assert "No treatment" not in text


def test_names_stay_text(tmp_path):
    names = ["\x1b]0;x\x07\r\n\x9b\u202e", "<b>|*a*[x](http://a.b)`", "1. www.a.b ![i](x) &amp; _u_"]
    frame = pd.DataFrame({name: [1, 2, 3, 4, 90] for name in names})
    folder = farout.clean(frame, columns=names, method="iqr", treat="cap", output=tmp_path).path
    assert summary(folder).replace("\n", "").isprintable()
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(findings(folder))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text"}
    cells = {child.content.replace("\N{WORD JOINER}", "") for child in inline}
    assert {r"\x1b]0;x\x07\r\n\x9b\u202e", *names[1:]} <= cells


def test_progress_stays_out_of_pipes(capsys):
    with progress_bars() as progress:
        assert progress is None
    assert capsys.readouterr() == ("", "")


def test_progress_is_drawn_on_a_terminal_only(monkeypatch, capsys):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal)
    with progress_bars() as progress:
        progress("sales", "apply", 1, 4)
        print("result")
    assert "sales: apply" in terminal.getvalue()
    assert capsys.readouterr().out == "result\n"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0"),
        (-0.0, "0"),
        (1234567.8, "1,234,568"),
        (0.012345, "0.01235"),
        (100.0, "100"),
        (2e20, "2e+20"),
        (-math.inf, "-infinity"),
        (math.nan, words.NOTHING),
    ],
)
def test_numbers(value, text):
    assert words.number(value) == text


def test_a_bound_is_written_so_that_it_differs_from_the_value_beside_it():
    assert words.distinct(40.71234, 40.71239, 40.7) == "40.7123"
