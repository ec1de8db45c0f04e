"""PostgreSQL to PostgreSQL: farout against a pandas script with `read_sql` and `to_sql`.

    python -m benchmarks.speed.postgres [--rows N] [--repeats N]

Both read one table from a server on loopback, cap three columns at each store's Tukey fences, and replace
another table. farout also sorts and fingerprints the source and writes its run folder and report.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import FAROUT, measure, middle, print_table
from tests.servers import running_postgres

COLUMNS = ["price", "weight", "minutes"]

SOURCE = """
create table sales as
select i::bigint as id, 'store ' || (i % 200) as store,
    timestamptz '2024-01-01' + i * interval '30 s' as sold_at,
    (20 + 10 * (random() + random()) + 900 * (random() < 0.002)::int)::numeric(10, 2) as price,
    5 + random() + random() + 50 * (random() < 0.002)::int as weight,
    30 + 20 * (random() + random()) + 600 * (random() < 0.002)::int as minutes,
    (1 + 5 * random())::int as quantity
from generate_series(1, {rows}) i
"""

PANDAS = """
import sys
import pandas as pd
from sqlalchemy import create_engine

url, *columns = sys.argv[1:]
engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
frame = pd.read_sql("select * from sales", engine)
groups = frame.groupby("store")
for column in columns:
    low, high = (groups[column].transform("quantile", q) for q in (0.25, 0.75))
    frame[column] = frame[column].clip(low - 1.5 * (high - low), high + 1.5 * (high - low))
frame.to_sql("by_pandas", engine, if_exists="replace", index=False)
"""

# farout keeps prices to the penny, and pandas does not.
DISAGREEMENTS = """
select count(*) from by_pandas p full join by_farout f using (id)
where (abs(p.price - f.price) < 0.011
    and abs(p.weight - f.weight) + abs(p.minutes - f.minutes) < 1e-6) is not true
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with running_postgres() as server, tempfile.TemporaryDirectory() as folder:
        server.execute("select setseed(0)", SOURCE.format(rows=arguments.rows), "vacuum analyze sales")
        table = {"source": {"url": server.url, "table": "sales"}, "key": "id", "group_by": "store"}
        table |= {"columns": COLUMNS, "method": "iqr", "treat": "cap"}
        table |= {"publish": {"url": server.url, "table": "by_farout"}}
        config = Path(folder, "farout.yaml")
        config.write_text(json.dumps({"tables": {"sales": table}}))
        commands = {
            "pandas `read_sql` and `to_sql`": (sys.executable, "-c", PANDAS, server.url, *COLUMNS),
            "`farout run --direct`": (*FAROUT, "run", config, "--direct", "--force"),
        }
        results = {}
        for name, command in commands.items():
            runs = []
            for _ in range(arguments.repeats):
                server.execute("vacuum", "checkpoint")
                runs.append(measure(*command))
            results[name] = middle(runs)
        if (different := server.rows(DISAGREEMENTS)[0][0]) != 0:
            raise SystemExit(f"The two tables differ in {different:,} rows.")
    slowest = next(iter(results.values())).seconds
    print_table(
        (f"{arguments.rows:,} rows", "Seconds", "Client CPU seconds", "Peak GB", "Times as fast"),
        (
            (
                name,
                f"{r.seconds:.1f}",
                f"{r.cpu_seconds:.1f}",
                f"{r.peak_gb:.2f}",
                f"{slowest / r.seconds:.1f}",
            )
            for name, r in results.items()
        ),
    )


if __name__ == "__main__":
    main()
