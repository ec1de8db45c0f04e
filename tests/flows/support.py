import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from farout.flows.server.embedded import ServerAddress
from farout.store.record import Record

STEPS = [
    "extract",
    "validate",
    "fit",
    "apply",
    "monitor",
    "compare",
    "gate",
    "report",
    "commit",
    "publish",
    "announce",
]


def eventually(check, patience=180):
    """The first true value of `check()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def write_sales(path, rows=200):
    """Row 1 is a typing slip, and the last row is negative."""
    revenue = np.random.default_rng(0).uniform(40, 60, rows).round(2)
    revenue[0], revenue[-1] = 5000, -1
    table = pa.table({"id": np.arange(rows), "os": ["ios", "web"] * (rows // 2), "revenue": revenue})
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, row_group_size=50)


def write_config(folder, **tables):
    write_sales(folder / "sales.parquet")
    plain = {"source": "sales.parquet", "method": "iqr", "columns": "revenue"}
    path = folder / "farout.yaml"
    path.write_text(yaml.safe_dump({"tables": {n: plain | t for n, t in tables.items()}}, sort_keys=False))
    return path


@dataclass
class Served:
    folder: Path
    address: ServerAddress
    pid: int

    def api(self, method, path, body=None):
        """Call the API. Like Prefect's own client, retry after a 503, which means that SQLite is busy."""
        login = tuple(self.address.login.split(":"))
        url = f"{self.address.url}/api{path}"

        def answered():
            response = httpx.request(method, url, json=body, auth=login, timeout=60, trust_env=False)
            return response.status_code != 503 and response

        response = eventually(answered)
        return response.raise_for_status().content and response.json()

    def runs(self, table):
        return Record(self.folder / "farout-runs").entries(table, "run")

    def flow_runs(self, table):
        return self.api("POST", "/flow_runs/filter", {"deployments": {"name": {"any_": [table]}}})

    def tasks(self, flow_run_id):
        """Once the server has heard of the last one."""

        def heard():
            wanted = {"flow_runs": {"id": {"any_": [flow_run_id]}}, "sort": "EXPECTED_START_TIME_ASC"}
            found = self.api("POST", "/task_runs/filter", wanted)
            ended = all(task["state_type"] in ("COMPLETED", "FAILED") for task in found)
            return ended and any(task["name"].startswith("announce") for task in found) and found

        return eventually(heard)


class Webhook(HTTPServer):
    def __init__(self):
        self.received, self.status = [], 200
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def texts(self, path):
        return [body["text"] for to, body in self.received if to == path]

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, body))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass
