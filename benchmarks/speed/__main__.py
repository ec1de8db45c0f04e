"""Run the benchmarks that docs/performance.md names, and put their results in place of its tables.

python -m benchmarks.speed [NAME ...]

A name, such as `workload`, picks the commands that contain it. Run it on an idle machine.
"""

import re
import shlex
import sys
from pathlib import Path

from benchmarks.measure import measure

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
SECTION = re.compile(r"`python (-m benchmarks\.speed\.[^`]+)`[^`|]*:\n\n((?:\|.*\n|\n(?=\|))+)")
"""A command in a sentence that ends with a colon, and the tables after it."""


def main(names: list[str]) -> None:
    for command, _ in SECTION.findall(PAGE.read_text()):
        if names and not any(name in command for name in names):
            continue
        print(f"python {command}", flush=True)
        tables = measure(sys.executable, *shlex.split(command)).output.strip() + "\n"
        print(tables, flush=True)
        text = PAGE.read_text()
        start, end = next(found.span(2) for found in SECTION.finditer(text) if found[1] == command)
        PAGE.write_text(text[:start] + tables + text[end:])


if __name__ == "__main__":
    main(sys.argv[1:])
