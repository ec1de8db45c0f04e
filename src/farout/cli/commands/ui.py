"""`farout ui`: the review app."""

import argparse
import threading
from contextlib import suppress
from pathlib import Path

from farout.cli import Commands
from farout.cli.records import CONFIG, record_of

ORDER = 30


def add(commands: Commands) -> None:
    purpose = "review flags and held loads in a browser"
    parser = commands.add_parser("ui", help=purpose, description=f"{purpose.capitalize()}.")
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="FOLDER", help="one with a farout.yaml, or with runs"
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="the folder of runs; default: the config's"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help=f"default: {CONFIG}")
    parser.add_argument(
        "--port", type=int, help="on 127.0.0.1; default: 4281, or a free one if that is in use"
    )
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to a proxy's host name"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--direct", action="store_true", help="run tables without Prefect")
    parser.set_defaults(handle=_handle)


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
