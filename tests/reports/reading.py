"""Read a report's charts and tables without a browser."""

import html
import json
import re


def charts(page, kind):
    pattern = rf'data-chart="{kind}"[^>]*><script type="application/json">(.*?)</script>'
    return [json.loads(text) for text in re.findall(pattern, page)]


def table(page, section):
    """The rows of a section's first table, by heading."""
    body = re.search(rf'<section id="{section}">.*?<table(.*?)</table>', page, re.DOTALL)[1]
    body = re.sub(r'<tr class="context">.*?</tr>', "", body)
    rows = [re.findall(r"<t[dh](?: [^>]*)?>(.*?)</t[dh]>", row) for row in body.split("<tr>")[1:]]
    headings, *rows = ([html.unescape(text) for text in row] for row in rows)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def value(text):
    return float(text.replace(",", ""))
