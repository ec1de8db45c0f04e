"""The docs' configs load, their code runs, their links lead somewhere, and the references are current."""

import json
import re
import runpy
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml

from farout.cli.main import parser
from farout.schemas.config import Config

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs" / "farout.schema.json").read_text()))


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    """The ids that GitHub gives a page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_references_are_current():
    for path, content in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text() == content, "run: python docs/generate.py"


def test_the_json_schema_is_valid():
    SCHEMA.check_schema(SCHEMA.schema)


CONFIGS = [
    text for page in PAGES for text in blocks(page, "yaml") if re.search("^tables:", text, re.MULTILINE)
]


@pytest.mark.parametrize(
    "text", CONFIGS + [path.read_text() for path in ROOT.glob("examples/*/farout.yaml")], ids=lambda _: ""
)
def test_configs_load_and_meet_the_json_schema(text, monkeypatch):
    monkeypatch.setenv("TARGET", "dev")
    data = yaml.safe_load(text)
    assert list(Config.model_validate(data).tables) == list(data["tables"])
    SCHEMA.validate(json.loads(json.dumps(data, default=str)))


@pytest.mark.parametrize(
    "table", [{"grup_by": "os"}, {"method": "iqrr"}, {"method": {"name": "iqr", "k": 1}}]
)
def test_the_json_schema_catches_mistakes(table):
    with pytest.raises(jsonschema.ValidationError):
        SCHEMA.validate({"tables": {"t": {"source": "t.csv"} | table}})


def test_every_command_shown_is_one_that_farout_takes():
    lines = [
        line
        for page in PAGES
        for text in blocks(page, "sh|bash|console")
        for line in text.replace("\\\n", "").splitlines()
    ]
    commands = [found[1] for line in lines if (found := re.match(r"(?:uv run )?farout ([^|>&]*)", line))]
    assert len(commands) > 20
    for command in commands:
        assert parser().parse_args(shlex.split(command, comments=True)).handle, command


def test_the_python_example_runs(capsys):
    (code,) = blocks(ROOT / "docs" / "python.md", "python")
    exec(code, {})
    assert "flagged row" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
