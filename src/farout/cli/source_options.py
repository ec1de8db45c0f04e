"""The keys of a source as options, for the commands that take a source and no config."""

import argparse
import re
from typing import Any

FILE_KEYS = {
    "format": "such as csv or parquet; default: from the suffix",
    "sheet": "a workbook's sheet",
    "header": "the row that names the columns, or false",
    "encoding": "such as cp1252 or utf-16",
    "delimiter": "the character between fields",
    "decimal": "'.' or ','",
    "date_order": "dmy, mdy or ymd",
    "null_values": "text that means a missing value; may repeat",
    "footnotes": "a mark that may follow a number, such as H; may repeat",
    "fill_down": "a column whose empty cells mean the cell above; may repeat",
}
_LISTS = ("null_values", "footnotes", "fill_down")
DATABASE_KEYS = {
    "table": "a database's table or view",
    "query": "a SELECT statement",
    "driver": "an ADBC driver's name",
}


def add_options(parser: argparse.ArgumentParser, title: str, keys: dict[str, str]) -> None:
    group = parser.add_argument_group(title)
    for key, meaning in keys.items():
        action = "append" if key in _LISTS else "store"
        group.add_argument(_option(key), action=action, type=_row if key == "header" else str, help=meaning)


def given(arguments: argparse.Namespace, keys: dict[str, str]) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(arguments, key)) is not None}


def as_options(message: str, keys: dict[str, str]) -> str:
    """Reword advice on keys of `source` as options, for a command that has no config."""
    pattern = f"`({'|'.join(keys)})`(?: in `source`)?"
    return re.sub(pattern, lambda found: _option(found[1]), message) if keys else message


def _option(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _row(text: str) -> int:
    return False if text.lower() == "false" else int(text)
