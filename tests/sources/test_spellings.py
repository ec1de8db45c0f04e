"""Random tables, saved in many ways, come back equal, or are refused with a setting that then works."""

import csv
import io
import json
import os
import random
import re
from datetime import date, timedelta

import openpyxl
import pytest

from farout.errors import InputError

EXAMPLES = int(os.environ.get("FAROUT_EXAMPLES", 150))

WORDS = [
    "North",
    "Zoë",
    "a, b",
    'pipe 6"',
    "x;y",
    "two\nlines",
    "NA",
    "Total Energies",
    "13 Pro",
    "007",
    "李",
]
NEGATIVES = ["-{}", "({})", "{}-", "\N{MINUS SIGN}{}"]
AMOUNTS = ["{}", "{}", "${}", "£ {}", "{} €", "{} kg", "{}%", " {} "]
DATES = {
    "%Y-%m-%d": "ymd",
    "%d/%m/%Y": "dmy",
    "%m/%d/%Y": "mdy",
    "%d.%m.%Y": "dmy",
    "%d %b %Y": "dmy",
    "%d/%m/%y": "dmy",
}


def random_table(draw):
    rows = draw.choice([3, 12, 60])
    size = draw.choice([9, 5000, 10**7])
    makers = {
        "amount": lambda: draw.randint(-size * 100, size * 1000) / 1000,
        "units": lambda: draw.randint(-2, size),
        "day": lambda: date(2024, 1, 1) + timedelta(draw.randint(0, draw.choice([9, 900]))),
    }
    table = {
        "name": [f"{draw.choice(WORDS)} {row}" if row % 2 == 0 else draw.choice(WORDS) for row in range(rows)]
    }
    table["name"][0] = "first"
    for name in draw.sample(list(makers), draw.randint(1, 3)):
        table[name] = [
            None if 1 < row < rows - 1 and draw.random() < 0.1 else makers[name]() for row in range(rows)
        ]
    return dict(draw.sample(list(table.items()), len(table)))


class Style:
    """One way to write cells, and the settings that describe it."""

    def __init__(self, draw):
        self.marks = draw.choice([".", ".", ".,", ",", ",.", ", ", ".'"])
        self.negative, self.amount = draw.choice(NEGATIVES), draw.choice(AMOUNTS)
        self.dates, self.missing = draw.choice(list(DATES)), draw.choice(["", "", "NA", "-", "..", "#N/A"])
        self.written = []
        self.padded = draw.random() < 0.5
        self.settings = {"decimal": self.marks[0], "date_order": DATES[self.dates]}

    def write(self, value):
        if value is None or isinstance(value, str):
            return value or self.missing
        if isinstance(value, date):
            return value.strftime(self.dates)
        digits = f"{abs(value):,.3f}" if self.padded and isinstance(value, float) else f"{abs(value):,}"
        text = self.amount.format(digits.translate({46: self.marks[0], 44: self.marks[1:]}))
        self.written.append(text)
        return self.negative.format(text.strip()) if value < 0 else text

    def unless_conventional(self, delimiter):
        """Where nothing shows otherwise, 1.200 has decimals, and "1,200" among commas or after $ has none."""
        conventional = {"\t": r"\.", "|": r"\.", None: r"\.", ",": "[.,]"}.get(delimiter, "$^")
        hidden = rf"\D*\d+({conventional}\d{{3}})?\D*|[$£] ?\d+,\d{{3}}"
        misleading = self.marks[0] == "," and all(re.fullmatch(hidden, text) for text in self.written)
        return {"decimal": ","} if misleading else {}


def page(draw, table, write):
    """The table's rows, among some that are no data."""
    rows = [list(table), *([write(value) for value in row] for row in zip(*table.values(), strict=True))]
    for extra in ([], rows[0]):
        if draw.random() < 0.2:
            rows.insert(draw.randint(3, len(rows)), extra)
    above = draw.choice([[], [], [["Monthly report"], []], [["Exported by", "Ann"], []]])
    return above + rows + draw.choice([[], [], [[], ["Source: head office"]]])


def save_csv(draw, table, style, folder):
    text = io.StringIO()
    dialect = {"delimiter": draw.choice(",;\t|"), "lineterminator": draw.choice(["\n", "\r\n"])}
    writer = csv.writer(text, quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), **dialect)
    writer.writerows(page(draw, table, style.write))
    encoding = draw.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
    (folder / "t.csv").write_bytes(text.getvalue().encode(encoding))
    return "t.csv", {"encoding": encoding, "delimiter": dialect["delimiter"], "multiline": True}


def save_workbook(draw, table, style, folder):
    book = openpyxl.Workbook()
    for row in page(draw, table, draw.choice([style.write, lambda value: value])):
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return "t.xlsx", {}


def save_json(draw, table, style, folder):
    write = draw.choice([style.write, lambda value: value])
    rows = [dict(zip(table, map(write, row), strict=True)) for row in zip(*table.values(), strict=True)]
    lines = "".join(json.dumps(row, default=str) + "\n" for row in rows)
    (folder / "t.json").write_text(draw.choice([lines, json.dumps(rows, indent=2, default=str)]), "utf-8")
    return "t.json", {}


@pytest.mark.parametrize(("save", "share"), [(save_csv, 1), (save_workbook, 0.1), (save_json, 0.1)])
def test_a_table_comes_back_equal(read, tmp_path, save, share):
    for seed in range(int(EXAMPLES * share)):
        draw = random.Random(seed)
        table, style = random_table(draw), Style(draw)
        name, truth = save(draw, table, style, tmp_path)
        truth, settings = truth | style.settings, style.unless_conventional(truth.get("delimiter"))
        while True:
            try:
                found = read(name, **settings)
                break
            except InputError as error:
                named = (set(re.findall(r"`(\w+)", str(error))) & set(truth)) - set(settings)
                assert named, (seed, error)
                settings |= {key: truth[key] for key in named}
        assert (found.table.to_pydict(), found.rejects) == (table, []), seed


PIECES = [
    *",;\t\"'\n\r ()-+.:/%$€eET\0",
    "\n",
    ",",
    "0",
    "1",
    "99",
    "2024",
    "1" * 20,
    "Jan",
    "Total",
    "NA",
    "kg",
    "inf",
    "é",
]


def test_noise_ends_in_a_table_or_a_clear_error(read, tmp_path):
    for seed in range(EXAMPLES):
        draw = random.Random(seed)
        save_csv(draw, random_table(draw), Style(draw), tmp_path)
        data = bytearray((tmp_path / "t.csv").read_bytes() * draw.randint(0, 1))
        for _ in range(draw.choice([1, 5, 60])):
            at = draw.randint(0, len(data))
            data[at : at + draw.randint(0, 3)] = "".join(draw.choices(PIECES, k=draw.randint(0, 4))).encode()
        (tmp_path / "t.csv").write_bytes(data)
        settings = draw.choice(
            [{}, {}, {"header": False}, {"header": [1, 2]}, {"decimal": ",", "date_order": "mdy"}]
        )
        try:
            found = read("t.csv", **settings)
        except InputError:
            continue
        assert found.table.num_rows == found.snapshot.rows, seed
