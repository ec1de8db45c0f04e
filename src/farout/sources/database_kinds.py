"""The kinds of database that farout reads.

Each is a module in `databases` with `read(database, request)`, which returns a snapshot, and
`rows(database, query)`, which returns the tuples of a short result.
A module is imported when it is first used.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    module: str
    schemes: tuple[str, ...] = ()
    """The URL schemes that choose it, besides its name."""
    extra: str | None = None
    """The extra that installs its driver."""
    quote: str = '"'
    """The mark around a column's name."""


KINDS = {
    "duckdb": Kind("duckdb"),
    "sqlite": Kind("sqlite", extra="sqlite"),
    "postgresql": Kind("postgresql", ("postgres",), "postgres"),
    "mysql": Kind("mysql", ("mariadb",), "mysql", quote="`"),
    "snowflake": Kind("snowflake", extra="snowflake"),
    "bigquery": Kind("bigquery", extra="bigquery", quote="`"),
    "clickhouse": Kind("clickhouse", ("clickhouses", "clickhousedb", "chdb"), "clickhouse"),
    "flightsql": Kind("flightsql", ("grpc",), "flightsql"),
    "sqlalchemy": Kind("sqlalchemy", ("mssql", "trino", "redshift", "databricks", "oracle")),
}


def driver_for(scheme: str) -> str:
    return next((name for name, kind in KINDS.items() if scheme in kind.schemes), scheme)


def kind_of(driver: str) -> Kind:
    """Return a driver's kind. Any other name or path is an ADBC driver's."""
    return KINDS.get("clickhouse" if "chdb" in driver else driver, Kind("adbc"))
