"""The keys of a table that decide whether and where it is published."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from farout.buckets import is_remote
from farout.schemas.sections.gates import Gates
from farout.schemas.sections.monitor import Monitor
from farout.schemas.sections.source import Text
from farout.settings import Settings, TableName, switched

COMPANIONS = ("flags", "changes", "reviews", "quarantine", "runs", "incidents")
"""The keys of `publish` that each add a table, `NAME_flags` and so on."""


class Publish(Settings):
    path: str | None = Field(
        default=None, description="A Parquet file or a lake table's folder, on disk or on object storage."
    )
    format: str | None = Field(
        default=None, description="With `path`: such as `delta` or `iceberg`. Default: `parquet`."
    )
    url: str | None = Field(
        default=None, description="A DuckDB file, or the URL of PostgreSQL, MySQL, MariaDB or Snowflake."
    )
    catalog: Text | None = Field(default=None, description="The name of an Iceberg catalog.")
    table: TableName | None = Field(
        default=None, description="With `url` or `catalog`: the table, as `name` or `schema.name`."
    )
    options: dict[str, Text] = Field(
        default={}, description="Options of the driver, the object store or the catalog."
    )
    flags: bool = Field(default=False, description="Also publish the flagged cells, as `NAME_flags`.")
    changes: bool = Field(default=False, description="Also publish the changed cells, as `NAME_changes`.")
    reviews: bool = Field(default=False, description="Also publish their rows' reviews, as `NAME_reviews`.")
    quarantine: bool = Field(default=False, description="Also publish removed rows, as `NAME_quarantine`.")
    runs: bool = Field(default=False, description="Also add a row for each run to `NAME_runs`.")
    incidents: bool = Field(default=False, description="Also add findings about loads to `NAME_incidents`.")
    take_over: bool = Field(default=False, description="Replace a table or file that farout did not create.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(map(bool, (self.path, self.url, self.catalog))) != 1 or bool(self.path) == bool(self.table):
            raise ValueError(
                "give either `path` for a Parquet file or a lake table, or `url` and `table` for a database, "
                "or `catalog` and `table` for Iceberg."
            )
        if self.format and (self.url or (self.catalog and self.format != "iceberg")):
            raise ValueError("`format` goes only with `path`. Remove it.")
        return self


def publish_keys(given: Any) -> Any:
    """Spell out a target that is given as its location alone."""
    if isinstance(given, str | Path):
        given = {"url" if "://" in str(given) and not is_remote(str(given)) else "path": given}
    if isinstance(given, dict):
        return {key: str(value) if isinstance(value, Path) else value for key, value in given.items()}
    return given


class DeliveryKeys(Settings):
    gates: Gates = Field(default_factory=Gates, description="Limits that block a run when it is past them.")
    monitor: Annotated[Monitor | None, BeforeValidator(switched)] = Field(
        default=Monitor(), description="How whole loads are judged. `false` turns that off."
    )
    publish: Annotated[Publish | None, BeforeValidator(publish_keys)] = Field(
        default=None, description="Where a passed run's table goes: a Parquet path, or `url` and `table`."
    )

    @model_validator(mode="after")
    def _gates_have_their_subjects(self) -> Self:
        needs = {"max_impact_change": "impact", "max_impact_change_share": "impact"}
        needs |= {"max_heterogeneous": "models"} | ({} if self.gates.age_column else {"max_age": "order_by"})
        for gate, key in needs.items():
            if getattr(self.gates, gate) is not None and not getattr(self, key, None):
                wanted = "`gates.age_column` or `order_by`" if gate == "max_age" else f"`{key}`"
                raise ValueError(f"the gate `{gate}` needs {wanted}. Set it, or remove the gate.")
        return self
