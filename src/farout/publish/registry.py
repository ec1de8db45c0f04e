"""The kinds of target. Each is a class that is imported when it is first used."""

from pkgutil import resolve_name

from farout import secrets
from farout.buckets import is_remote
from farout.errors import InputError, did_you_mean
from farout.publish.target import Target
from farout.schemas.config import Job
from farout.sources.connection import Database
from farout.sources.registry import LAKES, require_lake

DATABASES = {
    "duckdb": "databases.duckdb:DuckDB",
    "postgresql": "databases.postgresql:PostgreSQL",
    "mysql": "warehouses.mysql:MySQL",
    "snowflake": "warehouses.snowflake:Snowflake",
}
"""By the driver that `url` names."""

FORMATS = {
    "parquet": "parquet:Parquet",
    "delta": "lakes.delta:Delta",
    "iceberg": "lakes.iceberg:Iceberg",
}
"""By `format`."""
_PARQUET_IN_A_BUCKET = "lakes.parquet_object:ParquetObject"


def target_of(job: Job) -> Target:
    if (settings := job.table.publish) is None:
        raise InputError(f"The table {job.name!r} is not published. Give it a `publish` setting.")
    if settings.url:
        if (driver := Database.at(settings.url, job.base).driver) not in DATABASES:
            named = "that database" if driver == "sqlalchemy" else driver
            raise InputError(
                f"farout cannot publish to {named}. Use one of {', '.join(DATABASES)} as `publish.url`, or "
                "Parquet, Delta or Iceberg as `publish.path`."
            )
        name = DATABASES[driver]
    elif (kind := "iceberg" if settings.catalog else settings.format or "parquet") not in FORMATS:
        raise InputError(f"farout cannot publish in the `format` {kind!r}. {did_you_mean(kind, FORMATS)}")
    elif kind == "parquet" and is_remote(secrets.expand(settings.path or "")):
        name = _PARQUET_IN_A_BUCKET
    else:
        name = FORMATS[kind]
        if kind in LAKES:
            require_lake(kind)
    target: Target = resolve_name(f"farout.publish.{name}")(job, settings)
    return target
