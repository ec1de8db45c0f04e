"""Parse the command line, run the command, and turn errors into messages and exit statuses."""

import argparse
import gc
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from functools import cache

import farout
from farout.cli import commands
from farout.cli.terminal import escaped_output, note_interrupts


@cache
def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="farout", description=farout.__doc__)
    root.add_argument("--version", action="version", version=f"farout {farout.__version__}")
    choices = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = (module.name for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."))
    for module in sorted(map(importlib.import_module, names), key=lambda module: module.ORDER):
        module.add(choices)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    # farout runs its pieces side by side itself; BLAS threads on top of that would slow it down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = parser().parse_args(argv)
    with escaped_output():
        return _handle(arguments)


def _handle(arguments: argparse.Namespace) -> int:
    try:
        return int(arguments.handle(arguments))
    except KeyboardInterrupt:
        print("farout: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `farout runs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        from farout.secrets import without_secrets

        safe = without_secrets(error)
        print(f"farout: {safe}", file=sys.stderr)
        return safe.exit_status


def command() -> int:
    """Run `main` as the whole process."""
    # Imported objects live until the end, and arrays are freed by reference counts, so collect rarely.
    gc.set_threshold(500_000)
    note_interrupts()
    try:
        return main()
    finally:
        gc.freeze()
