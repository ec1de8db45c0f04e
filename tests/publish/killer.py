"""Runs a farout command once for each number on stdin, and kills it at that line of its publish.

It forks, so that the imports are paid for once. For each it prints the exit status, and how many lines ran if
the command lived to the end.
"""

import os
import signal
import sys

import adbc_driver_postgresql.dbapi  # noqa: F401
import duckdb  # noqa: F401
import pandas  # noqa: F401

import farout.pipeline.runner  # noqa: F401
from farout.cli.main import main
from farout.publish.publisher import Publisher

WATCHED = tuple(f"{os.sep}{name}.py" for name in ("base", "parquet", "duckdb", "postgresql", "record"))


def run(fatal):
    lines, switch = 0, Publisher._write

    def trace(frame, event, _):
        nonlocal lines
        if frame.f_code.co_filename.endswith(WATCHED):
            lines += event == "line"
            if lines == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

    def traced(*arguments, **keys):
        sys.settrace(trace)
        try:
            return switch(*arguments, **keys)
        finally:
            sys.settrace(None)

    Publisher._write = traced
    answer, sys.stdout = sys.stdout, sys.stderr
    status = main(sys.argv[1:])
    print(lines, end=" ", file=answer, flush=True)
    os._exit(status)


if __name__ == "__main__":
    for line in sys.stdin:
        if not (child := os.fork()):
            run(int(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
