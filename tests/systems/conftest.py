import pytest

from tests.publish.conftest import project  # noqa: F401
from tests.sources.conftest import read  # noqa: F401
from tests.systems import adapters
from tests.systems.servers import *  # noqa: F403


def _places(kind):
    """A format on a local disk and in each cloud. GCS's XML API is S3's, so the S3 mock stands in for it."""

    def gcs(get):
        return kind(f"gs://{get('s3').bucket}", {"endpoint": get("s3").endpoint, "bearer_token": "a-token"})

    return {
        "local": lambda get: kind(get("tmp_path")),
        "s3": lambda get: kind(f"s3://{get('s3').bucket}", get("s3").options),
        "gcs": gcs,
        "azure": lambda get: kind("az://lake", get("azure")),
    }


SYSTEMS = {
    **{f"parquet-{place}": make for place, make in _places(adapters.Parquet).items()},
    **{f"delta-{place}": make for place, make in _places(adapters.Delta).items()},
    **{f"iceberg-{place}": make for place, make in _places(adapters.IcebergFolder).items()},
    "iceberg-catalog": lambda get: adapters.IcebergCatalog(get("tmp_path")),
    "duckdb": lambda get: adapters.DuckDB(get("tmp_path")),
    "postgresql": lambda get: adapters.PostgreSQL(get("postgres").new_database()),
    "mariadb": lambda get: adapters.MariaDB(get("mariadb")),
    "snowflake": lambda get: adapters.Snowflake(get("fakesnow")),
    "clickhouse": lambda get: adapters.ClickHouse(get("clickhouse"), get("tmp_path")),
    "flightsql": lambda get: adapters.FlightSQL(get("flight_sql"), get("tmp_path")),
    "sqlalchemy": lambda get: adapters.SQLAlchemy(get("postgres").new_database()),
    "query": lambda get: adapters.Query(None, get("tmp_path")),
}
"""How to make each, given a function that gets fixtures."""


def pytest_itemcollected(item):
    """Leave to `-m systems` all but the quick tests of lakes on a local disk."""
    system = getattr(item, "callspec", None) and item.callspec.params.get("system")
    if system not in ("delta-local", "iceberg-catalog") or "kill" in item.name:
        item.add_marker(pytest.mark.systems)


@pytest.fixture
def system(request):
    return SYSTEMS[request.param](request.getfixturevalue)
