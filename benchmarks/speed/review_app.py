"""How long the review app takes to answer, on a run with a million flags.

    python -m benchmarks.speed.review_app [FLAGS]

The app runs in a process of its own and is asked over HTTP. Each request is made 9 times, with different
arguments. The table has four rows for each flag, in 900 stores.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
import pyarrow as pa

import farout

TABLE, REPEATS = "/tables/table", 9


def make_run(output: Path, flags: int) -> None:
    rng, ids = np.random.default_rng(0), np.arange(4 * flags)
    table = {
        "id": ids,
        "time": np.datetime64("2026-01-01", "s") + ids * 5,
        "store": pa.array([f"store-{i:03}" for i in range(900)]).take(rng.integers(0, 900, len(ids))),
        "customer": pa.array([f"c{i}@example.com" for i in range(50_000)]).take(ids % 50_000),
    }
    for offset, name in enumerate(("revenue", "minutes")):
        table[name] = (rng.uniform(50, 70, len(ids)) * np.where(ids % 8 == offset, 100, 1)).round(2)
    keys = {"key": "id", "group_by": "store", "order_by": "time", "treat": {"extreme": "cap"}}
    farout.clean(pa.table(table), columns=["revenue", "minutes"], method="iqr", output=output, **keys)


def measure(client: httpx.Client, app: psutil.Process) -> None:
    def timed(name: str, request) -> list[httpx.Response]:
        times, answers, cpu = [], [], sum(app.cpu_times()[:2])
        for attempt in range(REPEATS):
            start = time.perf_counter()
            answers.append(request(attempt).raise_for_status())
            times.append(1000 * (time.perf_counter() - start))
        cpu = 1000 * (sum(app.cpu_times()[:2]) - cpu) / REPEATS
        print(f"{name:34} {statistics.median(times):7.0f} {max(times):8.0f} {cpu:8.0f}", flush=True)
        return answers

    def queue(**query) -> httpx.Response:
        return client.get(f"{TABLE}/queue", params=query)

    def decide(**fields) -> httpx.Response:
        return client.post(
            f"{TABLE}/decisions", json={"reviewer": "benchmark", "decision": "accept", **fields}
        )

    def decide_all(**matching) -> None:
        digest = re.search(r'data-digest="(\w+)"', queue(**matching).text)[1]
        start = time.perf_counter()
        message = decide(matching=matching, digest=digest).raise_for_status().json()["message"]
        queue()
        print(f"{message} With the next page: {1000 * (time.perf_counter() - start):.0f} ms")

    print(f"{'ms':34} {'median':>7} {'slowest':>8} {'app CPU':>8}")
    timed("overview", lambda i: client.get("/"))
    pages = timed("a page of the queue", lambda i: queue(page=1 + 97 * i))
    shown = [re.findall(r'<li data-finding="(.*?)"', page.text) for page in pages]
    timed("filter by group", lambda i: queue(group=f"store-{i:03}"))
    timed("search for two words", lambda i: queue(search=f"revenue c{i}1"))
    timed("one finding", lambda i: client.get(f"{TABLE}/findings/{shown[i][1]}"))
    timed("its chart", lambda i: client.get(f"{TABLE}/findings/{shown[i][1]}/neighbours?by=group"))
    timed("a row's history", lambda i: client.get(f"{TABLE}/row", params={"key": 1001 * i}))
    made = timed("a decision", lambda i: decide(findings=shown[i][:1]))
    timed("undo", lambda i: client.post(f"{TABLE}/undo", json={"reviewer": "benchmark", **made[i].json()}))
    timed("a decision on a page of 50", lambda i: decide(findings=shown[i]))
    decide_all(group="store-899")
    decide_all(search="store-10")
    shown = re.findall(r'<li data-finding="(.*?)"', queue().text)
    timed("a decision after those", lambda i: decide(findings=[shown[i]]))
    timed("the decided cells", lambda i: client.get(f"{TABLE}/decided", params={"search": i or ""}))


def main(flags: int) -> None:
    with TemporaryDirectory() as output:
        make_run(Path(output), flags)
        start = time.perf_counter()
        command = [sys.executable, "-m", "farout", "ui", output, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                process.stdout.readline()
                url, token = process.stdout.readline().split()[-1].split("/?token=")
                headers = {"Authorization": f"Bearer {token}"}
                with httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client:
                    count = re.search(r'data-total="(\d+)"', client.get(f"{TABLE}/queue").text)[1]
                    print(f"{int(count):,} flags. The first page: {time.perf_counter() - start:.1f} s")
                    measure(client, app := psutil.Process(process.pid))
                print(f"Memory: {app.memory_info().rss / 1e6:.0f} MB")
            finally:
                process.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
