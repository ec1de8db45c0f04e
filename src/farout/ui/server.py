"""Serve the app on loopback."""

from __future__ import annotations

import os
import secrets
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from farout.errors import FaroutError, InputError
from farout.store.record import Record
from farout.ui.access import Access
from farout.ui.actions.rerun import Reruns
from farout.ui.project import Project
from farout.ui.routes import create_app
from farout.ui.site import Site

DEFAULT_PORT = 4281


@dataclass(frozen=True)
class Address:
    url: str
    token: str

    @property
    def login_url(self) -> str:
        return f"{self.url}/?token={self.token}"


@contextmanager
def serving(
    output: Path,
    config: Path | None = None,
    *,
    port: int | None = None,
    token: str | None = None,
    hosts: Collection[str] = (),
    direct: bool = False,
) -> Iterator[Address]:
    """Run the app in a thread for the length of the block.

    Without a `config` it can neither run a table nor approve a load. Without a `port` it takes 4281, or a
    free one if that is in use.
    """
    access = Access(token or _new_token(), [host.lower() for host in hosts])
    output = output.resolve()
    site = Site(Record(output), Reruns(Project(config.resolve(), output, direct)) if config else None)
    # There is no access log: it would hold the token, and the keys that people look up.
    settings = uvicorn.Config(
        create_app(site, access), log_config=None, access_log=False, lifespan="off", ws="none"
    )
    server = uvicorn.Server(settings)
    with _listener(port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        address = Address(f"http://127.0.0.1:{listener.getsockname()[1]}", access.token)
        thread.start()
        threading.Thread(target=_read_ahead, args=(site,), daemon=True).start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join(5)


def stored_token(path: Path) -> str:
    """The token in a private file, which is given a new one if it has none."""
    path.touch(mode=0o600)
    if not (token := path.read_text().strip()):
        path.write_text(token := _new_token())
    return token


def _new_token() -> str:
    return secrets.token_urlsafe(24)


def _listener(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listener(0)
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "there is no such port"
        raise InputError(f"The app cannot listen on port {port}: {cause}. Give another, or 0.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    return listener


def _read_ahead(site: Site) -> None:
    """Read every table's flags while the browser opens. A page that needs a damaged one will say so."""
    with suppress(FaroutError, OSError):
        for name in site.names():
            with site.table(name):
                pass
