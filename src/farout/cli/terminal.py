"""Print a command's results with control characters escaped, and make sure that Ctrl-C is not lost."""

from __future__ import annotations

import argparse
import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from farout.plain import plain
from farout.reports.words import visible

_interrupted = threading.Event()


class _Escaping:
    """A stream that spells out control characters and those that it cannot encode, as a table may hold."""

    def __init__(self, stream: TextIO) -> None:
        self.unescaped = stream

    def write(self, text: str) -> int:
        shown, encoding = "\n".join(map(visible, text.split("\n"))), self.unescaped.encoding or "utf-8"
        self.unescaped.write(shown.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


class _EscapingLog(_Escaping):
    def isatty(self) -> bool:
        """Libraries would colour their logs for a terminal, and the colours would be spelt out."""
        return False


@contextmanager
def escaped_output() -> Iterator[None]:
    streams: tuple[Any, Any] = _Escaping(sys.stdout), _EscapingLog(sys.stderr)
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        yield


def emit(arguments: argparse.Namespace, data: Any, lines: Callable[[Any], Iterable[str]]) -> None:
    """Print `data`: as JSON under --json, and otherwise as `lines(data)`."""
    data = plain(data)
    print(json.dumps(data) if arguments.json else "\n".join(visible(line.rstrip()) for line in lines(data)))


def note_interrupts() -> None:
    """Remember Ctrl-C. A library that is calling back into Python turns it into an error of its own."""

    def interrupt(*_: object) -> None:
        _interrupted.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


def stop_if_interrupted() -> None:
    if _interrupted.is_set():
        raise KeyboardInterrupt
