"""Each kind of source and target behind one interface, written and read with the system's own library."""

import io
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from obstore.store import LocalStore, from_url
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable

from farout.buckets import Bucket
from farout.sources.lakes.iceberg import io_properties


class System:
    def source(self, name):
        """Return the `source` of a table, which need not exist yet."""
        return self.target(name)

    def target(self, name):
        """Return the `publish` of a table."""

    def write(self, name, table):
        """Create or replace a table."""

    def rows(self, name):
        """Return a table's rows as dictionaries."""


class Parquet(System):
    """On a local disk, or in a bucket."""

    def __init__(self, root, options=None):
        self.root, self.options = f"{root}/{uuid4().hex}", options or {}
        self.bucket = Bucket.at(self.root, options) if options else None

    def target(self, name):
        return {"path": f"{self.root}/{name}.parquet", "options": self.options}

    def write(self, name, table):
        pq.write_table(table, buffer := io.BytesIO())
        self.store.put(f"{name}.parquet", buffer.getvalue())

    def rows(self, name):
        return pq.read_table(pa.BufferReader(self.store.get(f"{name}.parquet").bytes())).to_pylist()

    @property
    def store(self):
        if not self.bucket:
            return LocalStore(self.root, mkdir=True)
        own = self.bucket.store
        return from_url(self.root, config=own.config, client_options={"allow_http": True})


class Delta(Parquet):
    def target(self, name):
        return {"path": f"{self.root}/{name}", "format": "delta", "options": self.options}

    def write(self, name, table):
        write_deltalake(f"{self.root}/{name}", table, mode="overwrite", storage_options=self.storage_options)

    def rows(self, name):
        return pa.table(self.open(name).scan()).to_pylist()

    def open(self, name):
        return DeltaTable(f"{self.root}/{name}", storage_options=self.storage_options)

    @property
    def storage_options(self):
        return self.bucket and self.bucket.storage_options()


class IcebergFolder(Parquet):
    """Only farout writes these here. pyiceberg finds the version by the folder's hint."""

    def target(self, name):
        return {"path": f"{self.root}/{name}", "format": "iceberg", "options": self.options}

    def rows(self, name):
        properties = io_properties(self.bucket) if self.bucket else {}
        return StaticTable.from_metadata(f"{self.root}/{name}", properties).scan().to_arrow().to_pylist()


class IcebergCatalog(System):
    def __init__(self, folder):
        self.options = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/warehouse"}
        self.catalog = SqlCatalog("lake", **self.options)
        self.catalog.create_namespace_if_not_exists("shop")

    def target(self, name):
        return {"catalog": "lake", "table": f"shop.{name}", "options": self.options}

    def write(self, name, table):
        own = self.catalog.create_table_if_not_exists(f"shop.{name}", table.schema)
        (own.overwrite if own.current_snapshot() else own.append)(table)

    def rows(self, name):
        return self.catalog.load_table(f"shop.{name}").scan().to_arrow().to_pylist()


class DuckDB(System):
    def __init__(self, folder):
        self.url = str(folder / "warehouse.duckdb")

    def target(self, name):
        return {"url": self.url, "table": name}

    def write(self, name, table):
        with duckdb.connect(self.url) as connection:
            connection.register("new", table).execute(f"create or replace table {name} as from new")

    def rows(self, name):
        with duckdb.connect(self.url, read_only=True) as connection:
            return connection.table(name).to_arrow_table().to_pylist()


class PostgreSQL(DuckDB):
    def __init__(self, server):
        self.server, self.url = server, server.url

    def write(self, name, table):
        from adbc_driver_postgresql import dbapi

        with dbapi.connect(self.url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(name, table, mode="replace")

    def rows(self, name):
        import psycopg

        with psycopg.connect(self.url, row_factory=psycopg.rows.dict_row) as connection:
            return connection.execute(f"select * from {name}").fetchall()


def as_sql(table, types, quote='"'):
    """Return a table's column definitions and its rows, for dialects in which a backslash escapes."""

    def literal(value):
        if value is None or isinstance(value, int):
            return "null" if value is None else str(value)
        return "'" + str(value).replace("\\", "\\\\").replace("'", "''") + "'"

    columns = ", ".join(f"{quote}{field.name}{quote} {types[str(field.type)]}" for field in table.schema)
    return columns, ", ".join(f"({', '.join(map(literal, row.values()))})" for row in table.to_pylist())


TYPES = {"int64": "bigint", "double": "double", "string": "text", "date32[day]": "date", "bool": "boolean"}
TYPES |= {"decimal128(12, 2)": "decimal(12, 2)", "timestamp[us]": "datetime(6)"}


class MariaDB(PostgreSQL):
    def write(self, name, table):
        columns, rows = as_sql(table, TYPES, "`")
        self.server.execute(
            f"create or replace table {name} ({columns})", f"insert into {name} values {rows}"
        )

    def rows(self, name):
        names = [row[0] for row in self.server.execute(f"describe {name}")]
        return [dict(zip(names, row, strict=True)) for row in self.server.execute(f"select * from {name}")]


class Snowflake(MariaDB):
    def rows(self, name):
        """The emulator sends a NULL timestamp as 1970, so each value comes with whether it is NULL."""
        names = [row[0] for row in self.server.execute(f"describe table {name}")]
        pairs = ", ".join(f'"{column}", "{column}" is null as n{place}' for place, column in enumerate(names))
        return [
            {column: None if row[2 * place + 1] else row[2 * place] for place, column in enumerate(names)}
            for row in self.server.execute(f"select {pairs} from {name}")
        ]

    def write(self, name, table):
        upper = table.rename_columns([column.upper() for column in table.column_names])
        columns, rows = as_sql(upper, TYPES | {"timestamp[us]": "timestamp_ntz"})
        self.server.execute(
            f"create or replace table {name} ({columns})", f"insert into {name} values {rows}"
        )


class ClickHouse(System):
    def __init__(self, url, folder):
        self.url, self.folder = url, folder

    def source(self, name):
        return {"url": self.url, "query": f"select * from file('{self.folder}/{name}.parquet')"}

    def write(self, name, table):
        pq.write_table(table, self.folder / f"{name}.parquet")


class FlightSQL(ClickHouse):
    def source(self, name):
        return {"url": self.url, "query": f"select * from parquet.`{self.folder}/{name}.parquet`"}


class Query(ClickHouse):
    def source(self, name):
        return {"query": f"from '{self.folder}/{name}.parquet'"}


class SQLAlchemy(PostgreSQL):
    def source(self, name):
        url = self.url.replace("postgresql:", "postgresql+psycopg:")
        return {"url": url, "driver": "sqlalchemy", "table": name}
