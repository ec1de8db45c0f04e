"""A run's findings as Markdown, for Prefect's artifact."""

import re
from collections.abc import Sequence
from pathlib import Path

from farout.reports.brief import HEADINGS, Brief
from farout.reports.words import visible
from farout.store.remote.mirror import url_of

_MOST_COLUMNS, _MOST_LINES = 30, 12
_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~#$]|^[-+=]|(?<=\d)[.)](?= )")
_BARE_LINK = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?=@)", re.IGNORECASE)


def findings(folder: Path) -> str:
    brief = Brief.read(folder)
    blocks = [f"# {_text(brief.manifest['table'])}: {brief.manifest['status']}", _text(brief.headline)]
    if rows := brief.totals(_MOST_COLUMNS):
        rule = "|---|---|" + "---:|" * (len(HEADINGS) - 2)
        blocks += ["\n".join([_row(HEADINGS), rule, *map(_row, rows)]), brief.omitted(_MOST_COLUMNS)]
    for topic in (*brief.alerts(), *brief.topics(_MOST_LINES)):
        blocks += [f"## {topic.title}", "\n".join(f"- {_text(line)}" for line in topic.lines)]
    blocks.append(f"Report: {_text(f'{url_of(folder) or folder}/report.html')}")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    """Escape Markdown. A word joiner breaks up bare addresses, which would become links even if escaped."""
    return _BARE_LINK.sub("\N{WORD JOINER}", _SYNTAX.sub(r"\\\g<0>", visible(text).strip()))
