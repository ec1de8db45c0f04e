"""A small generated warehouse that shows what farout is for."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from farout import sql

CONFIG = """\
# The demo's config. Change it, then in this folder: farout run
output: runs
tables:
  app_revenue:
    source: {url: warehouse.duckdb, table: app_revenue}
    key: [id]
    group_by: [os]                  # iOS earns far more, so one pair of fences would flag its ordinary days
    order_by: day                   # each day is a load, judged by the days before it
    columns: [revenue, sessions]
    contract:
      columns:
        os: {checks: {isin: [Android, Web, iOS]}}
        sessions: {checks: {greater_than_or_equal_to: 0}}
    treat: {extreme: suggestion}    # put in the likely true value; doubtful values are kept
    models: ["revenue ~ sessions + os"]
"""

# Apps, and their daily revenue before any session.
_SYSTEMS = {"Android": (14, 40.0), "Web": (6, 25.0), "iOS": (4, 190.0)}
_DAYS = 120
_LOADED_TWICE = np.datetime64("2026-04-27")


def build(folder: Path) -> None:
    """Write whichever of the warehouse and the config is not in `folder` yet."""
    folder.mkdir(parents=True, exist_ok=True)
    warehouse, config = folder / "warehouse.duckdb", folder / "farout.yaml"
    if not warehouse.exists():
        partial = folder / ".warehouse.duckdb"
        partial.unlink(missing_ok=True)
        with sql.connect(str(partial)) as connection:
            connection.from_arrow(app_revenue()).create("app_revenue")
        partial.rename(warehouse)
    if not config.exists():
        config.write_text(CONFIG, encoding="utf-8")


def app_revenue() -> pa.Table:
    """Revenue per app and day, at 0.80 a session; with eight slips, five broken rows and a broken night."""
    random = np.random.default_rng(7)
    apps = [
        (f"{os.lower()}-{i + 1:02}", os, base) for os, (count, base) in _SYSTEMS.items() for i in range(count)
    ]
    app, os, base = (np.tile(column, _DAYS) for column in zip(*apps, strict=True))
    rows = len(app)
    sessions = np.round(random.gamma(9, 5, rows)).astype(np.int32)
    revenue = np.round((base + 0.8 * sessions) * random.lognormal(0, 0.07, rows), 2)
    busy = np.flatnonzero(sessions > np.quantile(sessions, 0.8))
    slips = random.choice(busy, 8, replace=False)
    revenue[slips] = np.round(revenue[slips] * np.repeat([100, 10], 4), 2)
    broken = random.choice(np.setdiff1d(np.arange(rows), slips), 5, replace=False)
    sessions[broken[:3]] = -1
    os[broken[3:]] = "test"
    day = np.datetime64("2026-01-01") + np.repeat(np.arange(_DAYS), len(apps)).astype("timedelta64[D]")
    table = pa.table({"day": day, "app": app, "os": os, "sessions": sessions, "revenue": revenue})
    # A job that was retried has added one night's rows again, with new ids.
    table = pa.concat_tables([table, table.filter(day == _LOADED_TWICE)])
    return table.add_column(0, "id", pa.array(np.arange(1, len(table) + 1)))
