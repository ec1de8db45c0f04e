"""Where a table comes from."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from farout.buckets import CLOUDS
from farout.settings import Name, Names, Settings, TableName, listed

FIRST_YEAR = 1940

_ANY = ("path", "url", "catalog", "query")
_GOES_WITH: dict[str, tuple[str, ...]] = {
    "table": ("url", "catalog"),
    "query": ("url",),
    "driver": ("url",),
    "format": ("path", "catalog"),
}
_GOES_WITH |= dict.fromkeys(("options", "types", "where"), _ANY)
"""The kinds of source that take a key. The keys that are not listed say how to read a file."""


def _as_text(given: Any) -> Any:
    """Convert a number to text, since YAML reads a port or a code for "missing" as a number."""
    if isinstance(given, bool):
        return str(given).lower()
    return str(given) if isinstance(given, int | float | Path) else given


def _known_encoding(name: str) -> str:
    try:
        b"".decode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}. Common ones are utf-8, cp1252 and utf-16.") from None


Text = Annotated[str, BeforeValidator(_as_text)]
Footnote = Annotated[str, Field(pattern=r"^[^\d\s]\D{0,19}$")]
RowNumber = Annotated[StrictInt, Field(ge=1, le=100_000)]
Character = Annotated[
    str,
    Field(pattern=r"^[^\r\n]$"),
    BeforeValidator(lambda given: "\t" if given in ("tab", "\\t") else given),
]


class Source(Settings):
    path: Text | None = Field(
        default=None,
        description="A file, a glob, a folder or a lake table: on disk, or at `s3://`, `gs://` or `az://`.",
    )
    url: Text | None = Field(default=None, description="A database's URL, or a DuckDB or SQLite file.")
    catalog: Text | None = Field(default=None, description="The name of an Iceberg catalog.")
    table: TableName | None = Field(
        default=None, description="With `url` or `catalog`: the table or view, as `name` or `schema.name`."
    )
    query: str | None = Field(
        default=None,
        description="A SELECT statement for the database or, with no `url`, for DuckDB over files.",
    )
    where: Annotated[str, Field(pattern=r"\S")] | None = Field(
        default=None, description="Read only the rows that meet this SQL condition."
    )
    driver: str | None = Field(
        default=None, description="An ADBC driver's name, or `sqlalchemy`. Default: from the URL."
    )
    options: dict[str, Text] = Field(
        default={}, description="Options of the driver, the object store or the catalog."
    )
    format: str | None = Field(
        default=None,
        description="Such as `csv`, `parquet` or `delta`. Default: from the suffix or the folder.",
    )
    sheet: Name | None = Field(default=None, description="A workbook's sheet. Default: its only table.")
    header: RowNumber | Annotated[list[RowNumber], Field(min_length=1)] | bool = Field(
        default=True,
        description="The row or rows that name the columns, from 1, or false. Default: they are found.",
    )
    encoding: Annotated[str, AfterValidator(_known_encoding)] = Field(
        default="utf-8", description="The encoding of a text file with no byte-order mark, such as `cp1252`."
    )
    delimiter: Character | None = Field(default=None, description="Between fields. Default: it is found.")
    quote: Character | Literal[""] = Field(default='"', description="Around a field. Empty for no quoting.")
    escape: Character | None = Field(default=None, description="Before a quote in a field, if not doubled.")
    multiline: bool = Field(default=False, description="Accept a quoted field whose lines look like rows.")
    keep_totals: bool = Field(default=False, description="Read rows of totals and subtotals as data.")
    decimal: Literal[".", ","] | None = Field(default=None, description="Default: as the numbers show.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="How to read 03/04/24. Default: as the other dates show."
    )
    first_year: int = Field(
        default=FIRST_YEAR, ge=1000, le=9900, description="The earliest year that two digits can stand for."
    )
    null_values: Annotated[list[Text], BeforeValidator(listed)] = Field(
        default=[], description="Text that means a missing value in any column."
    )
    footnotes: Annotated[list[Footnote], BeforeValidator(listed)] = Field(
        default=[], description="Marks that may follow a number without changing it, such as `H` and `L`."
    )
    fill_down: Names = Field(
        default=[], description="Columns in which an empty cell means the same as the cell above."
    )
    types: dict[Name, Literal["text", "number", "date"]] = Field(
        default={}, description="How to read a column whose inferred or stored type is wrong."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        places = [name for name in ("path", "url", "catalog") if getattr(self, name) is not None]
        if len(places) > 1 or not (places or self.query):
            raise ValueError(
                "a source needs either `path`, for files, or `url`, for a database, or `query` alone, for "
                "SQL over files."
            )
        if self.url is not None and (self.table is None) == (self.query is None):
            raise ValueError("a database source needs either `table` or `query`: {url: ..., table: ...}.")
        if self.catalog is not None and self.table is None:
            raise ValueError("`catalog` needs a `table`, such as sales.orders.")
        kind = places[0] if places else "query"
        for name, field in type(self).model_fields.items():
            kinds = _GOES_WITH.get(name, ("path", "query"))
            if getattr(self, name) != field.default and name != kind and kind not in kinds:
                raise ValueError(f"`{name}` goes only with `{kinds[0]}`. Remove it.")
        return self

    def narrowed(self, condition: str) -> Self:
        """Return this source with one more SQL condition on its rows."""
        both = f"({self.where}\n) and ({condition})" if self.where else condition
        return self.model_copy(update={"where": both})


def names_a_database(location: str) -> bool:
    scheme, separator, _ = location.partition("://")
    if separator:
        return scheme.lower() not in (*CLOUDS, "http", "https", "file")
    return location.lower().endswith((".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3"))


def source_keys(given: Any) -> Any:
    """Spell out a source that is given as its location alone."""
    if isinstance(given, str | Path):
        return {"url" if names_a_database(str(given)) else "path": str(given)}
    return given


SourceSetting = Annotated[Source, BeforeValidator(source_keys)]
