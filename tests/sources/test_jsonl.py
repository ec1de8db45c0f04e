import gzip
import json
from datetime import datetime
from decimal import Decimal

import pytest

from farout.errors import InputError

ROWS = [
    {"id": 2**53 + 1, "zip": "12345", "x": 1.234, "a/b~": "", "kg": 1, "KG": 2, "more": {"k": [1]}},
    {"x": 2, "id": None, "at": "2024-04-03T09:30:00", "price": "12.50"},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", LINES),
        ("t.ndjson.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("t.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("t.json", json.dumps(ROWS, indent=2)),
    ],
    ids=["lines", "gzip", "windows", "array"],
)
def test_every_key_is_a_column(read_text, name, content):
    assert list(read_text(content, name).table.to_pydict().items()) == [
        ("id", [2**53 + 1, None]),
        ("zip", ["12345", None]),
        ("x", [1.234, 2]),
        ("a/b~", ["", None]),
        ("kg", [1, None]),
        ("KG", [2, None]),
        ("more", ['{"k":[1]}', None]),
        ("at", [None, datetime(2024, 4, 3, 9, 30)]),
        ("price", [None, 12.5]),
    ]


def test_long_decimals_keep_their_digits(read_text):
    found = read_text(
        '{"x": 1.000000000000000010, "more": {"id": 1234567890123456789}}\n{"x": 2.5}', "t.jsonl"
    )
    assert found["x"] == [Decimal("1.000000000000000010"), Decimal("2.5")]
    assert found["more"][0] == '{"id":1234567890123456789}'


def test_keys_that_differ_in_case_are_pointed_out(read_text):
    assert "'Revenue' and 'revenue'" in read_text('{"Revenue": 1}\n{"revenue": 2}', "t.jsonl").told


def test_late_text_and_late_keys(read_text):
    found = read_text('{"x": 1}\n' * 40_000 + '{"x": "broken", "y": 2}\n', "t.jsonl")
    assert found.rejects == [(40_001, "x is not a number", "broken")]
    assert found["y"][-2:] == [None, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1}\n{"x": \n', "line 2: not JSON"),
        ('{"x": 1}\n[1]\n', "one JSON object"),
        ('[{"x": 1},', "not valid JSON"),
        ('{"x": "ü"}\n'.encode("cp1252"), "`encoding`"),
        ("", "is empty"),
    ],
)
def test_refusals(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content, "t.jsonl")
