"""The cost of one more day of a large PostgreSQL table, found by checksums and by a cursor.

    python -m benchmarks.speed.nightly [--rows N ...]

The table has 10,000 rows a day, and is published to the same server. A relay on loopback counts the bytes
that the server sends in answer to the source's queries.
"""

import argparse
import json
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.measure import FAROUT, measure, middle, print_table
from tests.servers import Postgres, running_postgres

DAY_ROWS, NIGHTS = 10_000, 3
ROWS = f"""
select i::bigint as id, 'store ' || (i % 200) as store,
    timestamptz '2020-01-01 00:00+00' + i * interval '1 day' / {DAY_ROWS} as sold_at,
    (20 + 10 * (random() + random()) + 900 * (random() < 0.002)::int)::numeric(10, 2) as price,
    5 + random() + random() + 50 * (random() < 0.002)::int as weight
from generate_series({{}}, {{}} - 1) i
"""
WAYS = {"checksums": {}, "cursor": {"cursor": "sold_at"}}


class Relay:
    """Passes connections on to a port, and counts the bytes that come back."""

    def __init__(self, port: int) -> None:
        self.listener, self.received = socket.create_server(("127.0.0.1", 0)), 0
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def _accept(self, port: int) -> None:
        while True:
            client, server = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in ((client, server, 0), (server, client, 1)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source: socket.socket, sink: socket.socket, weight: int) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                self.received += weight * len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def nights(server: Postgres, relay: Relay, rows: int) -> Iterator[tuple[str, ...]]:
    server.execute(f"create table sales as {ROWS.format(0, rows)}", "create index on sales (sold_at)")
    for way, incremental in WAYS.items():
        server.execute(f"delete from sales where id >= {rows}", "vacuum analyze sales", "checkpoint")
        table = {
            "source": {"url": replace(server, port=relay.port).url, "table": "sales"},
            "partition_by": {"column": "sold_at", "every": "day"},
            "publish": {"url": server.url, "table": way},
        }
        keys = {
            "key": "id",
            "group_by": "store",
            "columns": ["price", "weight"],
            "method": "iqr",
            "treat": "cap",
        }
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "farout.yaml")
            config.write_text(json.dumps({"tables": {"sales": table | keys | {"incremental": incremental}}}))
            relay.received = 0
            first, whole = measure(*FAROUT, "run", config, "--direct"), relay.received
            server.execute(f"vacuum analyze {way}", "checkpoint")  # as a day's rest would
            later, relay.received = [], 0
            for end in range(rows, rows + NIGHTS * DAY_ROWS, DAY_ROWS):
                server.execute(f"insert into sales {ROWS.format(end, end + DAY_ROWS)}")
                later.append(measure(*FAROUT, "run", config, "--direct"))
        assert server.rows(f"select count(*) from {way}") == server.rows("select count(*) from sales")
        server.execute(f"drop table {way}")
        night, share = middle(later).seconds, relay.received / NIGHTS / whole
        yield (
            f"{rows:,}",
            way,
            f"{first.seconds:.1f}",
            f"{night:.1f}",
            f"{night / first.seconds:.1%}",
            f"{share:.2%}",
        )
    server.execute("drop table sales")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    arguments = parser.parse_args()
    with running_postgres() as server:
        relay = Relay(server.port)
        header = (
            "Rows",
            "Changes found by",
            "First run, s",
            "One more day, s",
            "Share of time",
            "Share of bytes",
        )
        print_table(header, (row for rows in arguments.rows for row in nights(server, relay, rows)))


if __name__ == "__main__":
    main()
