"""`farout ui`: the review app."""

import argparse
import threading
from contextlib import suppress
from pathlib import Path

from farout.cli import Commands
from farout.cli.arguments import CONFIG, add_command, add_output_choice
from farout.cli.records import record_of

ORDER = 30


def add(commands: Commands) -> None:
    parser = add_command(commands, "ui", "review flags and held loads in a browser", _handle)
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="FOLDER", help="one with a farout.yaml, or with runs"
    )
    add_output_choice(parser)
    parser.add_argument(
        "--port", type=int, help="on 127.0.0.1; default: 4281, or a free one if that is in use"
    )
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to a proxy's host name"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--direct", action="store_true", help="run tables without Prefect")


def _handle(arguments: argparse.Namespace) -> int:
    import sys
    import webbrowser

    from farout.ui.server import serving

    if arguments.folder and (arguments.folder / CONFIG).is_file():
        arguments.config = arguments.config or arguments.folder / CONFIG
    else:
        arguments.output = arguments.output or arguments.folder
    output = record_of(arguments).output
    # The config in this folder may have nothing to do with runs that were named by their path.
    config = arguments.config or (CONFIG if CONFIG.is_file() and not arguments.output else None)
    with serving(
        output, config, port=arguments.port, hosts=arguments.allow_host, direct=arguments.direct
    ) as app:
        print(f"Reviewing {output}. Ctrl-C stops it.\nOpen {app.login_url}", flush=True)
        if sys.stdout.isatty() and not arguments.no_browser:
            webbrowser.open(app.login_url)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
    return 0
