"""Read a table from each kind of system and publish it there: farout against pandas or the system's library.

    python -m benchmarks.speed.systems [--rows N] [--repeats N] [--only NAME ...]

farout's read is its extract step and one pass over every column, which for a database includes sorting and
fingerprinting. Its publish replaces a table that it wrote before, and includes its checks. The other side
reads into memory and replaces a table from memory. Servers run on loopback, on the same cores.
"""

import argparse
import io
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import create_engine

from benchmarks.measure import print_table
from farout.engine.workspace import Workspace
from farout.publish.mark import Mark
from farout.publish.registry import target_of
from farout.publish.target import Rows, Update
from farout.schemas.config import Job
from farout.schemas.sections.source import Source
from farout.schemas.table import Table
from farout.sources.extract import extract
from tests.servers import running_postgres, running_s3
from tests.systems import adapters, servers

LONG_SECONDS = 5
"""A call that takes this long is timed once."""


@dataclass(frozen=True)
class Contest:
    system: adapters.System
    rival: str
    read: Callable[[], Any]
    """Reads the table `sales`."""
    write: Callable[[], Any] | None = None
    """Replaces another table."""


def sales(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {
        "id": np.arange(rows),
        "store": pa.array([f"store {n}" for n in range(200)]).take(random.integers(200, size=rows)),
        "sold_at": np.datetime64("2024-01-01", "us") + np.arange(rows) * np.timedelta64(30, "s"),
        "price": random.lognormal(3, 0.3, rows).round(2),
        "weight": random.normal(6, 1, rows),
        "minutes": random.normal(50, 8, rows),
        "quantity": random.integers(1, 7, rows),
    }
    return pa.table(columns)


def through_sql(system: adapters.System, url: str, table: pa.Table) -> Contest:
    engine, frame = create_engine(url), table.to_pandas()
    return Contest(
        system,
        "pandas `read_sql`, `to_sql`",
        lambda: pd.read_sql("select * from sales", engine),
        lambda: frame.to_sql("by_rival", engine, if_exists="replace", index=False),
    )


@contextmanager
def postgresql(folder: Path, table: pa.Table) -> Iterator[Contest]:
    with running_postgres() as server:
        url = server.url.replace("postgresql:", "postgresql+psycopg:")
        yield through_sql(adapters.PostgreSQL(server), url, table)


@contextmanager
def mariadb(folder: Path, table: pa.Table) -> Iterator[Contest]:
    with servers.running_mariadb("--innodb-buffer-pool-size=1G") as server:
        server = server.new_database()
        yield through_sql(adapters.MariaDB(server), server.url.replace("mysql:", "mysql+pymysql:"), table)


@contextmanager
def snowflake(folder: Path, table: pa.Table) -> Iterator[Contest]:
    with servers.running_snowflake() as server:
        from snowflake.connector import connect

        settings = {"host": "127.0.0.1", "port": server.port, "protocol": "http", "account": "fakesnow"}
        settings |= {"user": "fake", "password": "snow", "database": "db", "schema": "raw"}
        settings |= {"session_parameters": {"CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}}
        with connect(**settings, platform_detection_timeout_seconds=0.0) as connection:
            # pandas' own way of writing, `write_pandas`, does not run on the emulator.
            read = lambda: pd.read_sql("select * from sales", connection)  # noqa: E731
            yield Contest(adapters.Snowflake(server), "pandas `read_sql`", read)


@contextmanager
def clickhouse(folder: Path, table: pa.Table) -> Iterator[Contest]:
    from chdb import dbapi

    system = adapters.ClickHouse("chdb://memory", folder)
    query = system.source("sales")["query"]
    yield Contest(system, "pandas `read_sql`", lambda: pd.read_sql(query, dbapi.connect()))


@contextmanager
def flight_sql(folder: Path, table: pa.Table) -> Iterator[Contest]:
    from adbc_driver_flightsql import dbapi

    with servers.running_flight_sql(folder) as url, dbapi.connect(url, autocommit=True) as connection:
        system = adapters.FlightSQL(url, folder)
        query = system.source("sales")["query"]
        yield Contest(system, "pandas `read_sql`, in Arrow", lambda: pd.read_sql(query, connection))


@contextmanager
def duckdb(folder: Path, table: pa.Table) -> Iterator[Contest]:
    from duckdb import connect

    system = adapters.DuckDB(folder)

    def read() -> Any:
        with connect(system.url, read_only=True) as connection:
            return pd.read_sql("select * from sales", connection)

    yield Contest(system, "pandas `read_sql`, duckdb", read, lambda: system.write("by_rival", table))


@contextmanager
def delta(folder: Path, table: pa.Table) -> Iterator[Contest]:
    system = adapters.Delta(folder)
    read = lambda: pa.table(system.open("sales").scan())  # noqa: E731
    yield Contest(system, "deltalake", read, lambda: system.write("by_rival", table))


@contextmanager
def iceberg(folder: Path, table: pa.Table) -> Iterator[Contest]:
    system = adapters.IcebergCatalog(folder)
    read = lambda: system.catalog.load_table("shop.sales").scan().to_arrow()  # noqa: E731
    yield Contest(system, "pyiceberg", read, lambda: system.write("by_rival", table))


@contextmanager
def s3(folder: Path, table: pa.Table) -> Iterator[Contest]:
    with running_s3() as server:
        system = adapters.Parquet(f"s3://{server.bucket}", server.options)
        read = lambda: pq.read_table(io.BytesIO(system.store.get("sales.parquet").bytes()))  # noqa: E731
        yield Contest(system, "obstore and pyarrow", read, lambda: system.write("by_rival", table))


CONTESTS = {
    "PostgreSQL": postgresql,
    "MariaDB": mariadb,
    "Snowflake": snowflake,
    "ClickHouse": clickhouse,
    "Flight": flight_sql,
    "DuckDB": duckdb,
    "Delta": delta,
    "Iceberg": iceberg,
    "S3": s3,
}


def read_by_farout(system: adapters.System, folder: Path) -> int:
    work = Workspace()
    snapshot = extract(Source(**system.source("sales")), folder, ["id"], work)
    return sum(work.map(lambda piece: snapshot.read(piece).num_rows, snapshot.pieces))


def publish_by_farout(system: adapters.System, table: pa.Table, folder: Path) -> None:
    settings = Table.model_validate({"source": "elsewhere.csv", "publish": system.target("sales")})
    target, work = target_of(Job(name="sales", table=settings, base=folder, output=None)), Workspace()
    rows = Rows(
        table.schema, lambda: (table.slice(start, 250_000) for start in range(0, len(table), 250_000))
    )
    target.write(
        Mark("sales", "run"), [Update("", lambda: rows, lambda _: None)], work.scratch, work.memory_limit
    )


def timed(call: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """Return a call's median time and its result. The first call imports, so it counts only if long."""
    times = []
    while len(times) <= repeats and (not times or times[0] < LONG_SECONDS):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return median(times[1:] or times), result


def compare(contest: Contest, table: pa.Table, folder: Path, repeats: int) -> list[str]:
    system = contest.system
    calls = [lambda: read_by_farout(system, folder), lambda: len(contest.read())]
    if system.target("sales"):
        publish = partial(publish_by_farout, system, table, folder)
        publish()
        calls += [publish, *filter(None, [contest.write])]
    else:
        system.write("sales", table)
    times, (ours, theirs, *_) = zip(*(timed(call, repeats) for call in calls), strict=True)
    if not ours == theirs == len(table):
        raise SystemExit(f"farout read {ours:,} rows and {contest.rival} {theirs:,}, of {len(table):,}.")
    cells = [f"{own:.2f}" for own in times] + [""] * (4 - len(times))
    both = times[: len(times) // 2 * 2]
    return [contest.rival, *cells, f"{sum(both[1::2]) / sum(both[::2]):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "pandas only supports SQLAlchemy")
    table = sales(arguments.rows)

    def results() -> Iterator[list[str]]:
        for name in arguments.only:
            with TemporaryDirectory() as folder, CONTESTS[name](Path(folder), table) as contest:
                yield [name, *compare(contest, table, Path(folder), arguments.repeats)]

    header = ("Against", "farout reads", "It reads", "farout publishes", "It writes", "Times as fast")
    print_table((f"{arguments.rows:,} rows, seconds", *header), results())


if __name__ == "__main__":
    main()
