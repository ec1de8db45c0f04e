"""A config file, and the jobs that it describes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from farout.errors import InputError, did_you_mean
from farout.locations import output_folder
from farout.schemas.defaults import with_defaults
from farout.schemas.documents import DEFAULT_OUTPUT
from farout.schemas.sections.scheduling import running_order
from farout.schemas.sections.source import Text
from farout.schemas.table import Table
from farout.secrets import mask
from farout.settings import Name, Settings


def _folder_safe(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,98}[\w-])?", name):
        raise ValueError(
            "a table's name is also a folder's name. Use up to 100 letters, digits, spaces, '_', '-' or '.', "
            "and start with a letter or a digit."
        )
    return name


def table_name(path: str) -> str:
    """Derive a table's name from a file, folder or glob."""
    plain = [part for part in Path(mask({"path": path})["path"]).parts if not re.search(r"[*?]|^\.*$", part)]
    if plain[-2:-1] == ["metadata"] and plain[-1].endswith(".metadata.json"):  # of an Iceberg table
        del plain[-2:]
    stem = re.sub(r"(\.\w{2,7}?)?(\.gz|\.zst)?$", "", plain[-1]) if plain else ""
    return re.sub(r"[^\w-]+", "_", stem).strip("_-")[:100] or "table"


@dataclass(frozen=True)
class Job:
    """One table to clean."""

    name: str
    table: Table
    base: Path
    """The folder that the table's relative paths start from."""
    output: Path | None
    """The folder of all runs. None keeps the results in memory."""


class Config(Settings):
    output: str = Field(default=DEFAULT_OUTPUT, description="The folder of runs, on disk or in a bucket.")
    output_options: dict[str, Text] = Field(
        default={}, description="That bucket's `options`, as for a source."
    )
    defaults: dict[str, Any] | None = Field(
        default=None, description="Keys of a table, for every table that does not set them."
    )
    tables: dict[Annotated[Name, AfterValidator(_folder_safe)], Table] = Field(
        min_length=1, description="The tables to clean, by name."
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, given: Any) -> Any:
        return with_defaults(given)

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        running_order(self.tables)
        return self

    def jobs(self, base: Path, names: Sequence[str] = ()) -> list[Job]:
        """Return the jobs of the named tables, or of all. `base` is the config file's folder."""
        for name in names:
            if name not in self.tables:
                raise InputError(f"The config has no table {name!r}. {did_you_mean(name, self.tables)}")
        output = output_folder(self.output, base, self.output_options)
        chosen = [name for name in running_order(self.tables) if not names or name in names]
        return [Job(name, self.tables[name], base.resolve(), output) for name in chosen]
