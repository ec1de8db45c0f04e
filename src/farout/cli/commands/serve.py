"""`farout serve` and `farout deploy`: run tables on schedules and events."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from farout.cli import Commands
from farout.cli.arguments import CONFIG, add_command, memory_size
from farout.errors import InputError

ORDER = 70


def add(commands: Commands) -> None:
    serve = add_command(commands, "serve", "run tables on schedules and events, with Prefect's UI", _serve)
    _add_shared(serve)
    serve.add_argument(
        "--port", type=int, default=4280, help="on 127.0.0.1; default: 4280; 0 takes a free one"
    )
    serve.add_argument("--parallel", type=int, default=2, metavar="N", help="tables at a time; default: 2")
    serve.add_argument(
        "--ui-port", type=int, metavar="PORT", help="the review app's; default: as `farout ui`"
    )
    serve.add_argument("--no-ui", action="store_true", help="do not start the review app")
    deploy = add_command(commands, "deploy", "register the tables with a Prefect work pool", _deploy)
    _add_shared(deploy)
    deploy.add_argument("--work-pool", required=True, metavar="NAME", help="on the server in PREFECT_API_URL")
    deploy.add_argument("--watch", action="store_true", help="then stay up, to watch sources and reviews")


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", type=Path, default=CONFIG, metavar="CONFIG", help=f"default: {CONFIG}"
    )
    parser.add_argument("--memory-limit", type=memory_size, default=0, metavar="SIZE", help="such as 2GB")
    parser.add_argument("--take-over", action="store_true", help="replace another config's deployments")


def _serve(arguments: argparse.Namespace) -> int:
    from farout.flows.serving import serve

    if not 0 <= arguments.port < 65536:
        raise InputError("Give --port a number from 0 to 65535.")
    if arguments.parallel < 1:
        raise InputError("Give --parallel a number of at least 1.")
    with nullcontext() if arguments.no_ui else _review_app(arguments.config, arguments.ui_port):
        serve(
            arguments.config, arguments.port, arguments.parallel, arguments.memory_limit, arguments.take_over
        )
    return 0


@contextmanager
def _review_app(config: Path, port: int | None) -> Iterator[None]:
    """Serve the review app. Its token is kept in a file, and not printed into a service's log."""
    from farout.flows.directory import state_folder
    from farout.flows.server.embedded import private_folder
    from farout.pipeline.request import RunRequest
    from farout.ui.server import serving, stored_token

    output = RunRequest(str(config)).jobs()[0].output
    assert output
    path = private_folder(state_folder(config)) / "ui-token"
    with serving(output, config, port=port, token=stored_token(path)) as app:
        print(f"The review app: {app.url}\nIts token is in {path}", file=sys.stderr, flush=True)
        yield


def _deploy(arguments: argparse.Namespace) -> int:
    from farout.flows.serving import deploy

    deploy(
        arguments.config, arguments.work_pool, arguments.memory_limit, arguments.take_over, arguments.watch
    )
    return 0
