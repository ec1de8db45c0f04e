"""Start a Prefect server of farout's own, as a child process. Nothing here imports Prefect."""

from __future__ import annotations

import os
import secrets
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from farout.errors import FaroutError, InputError
from farout.flows.server.environment import NO_TELEMETRY
from farout.locations import home


@dataclass(frozen=True)
class ServerAddress:
    """Where one of farout's own servers listens, and keeps its state."""

    folder: Path
    port: int
    login: str = field(repr=False)
    """user:password"""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def client_variables(self) -> dict[str, str | None]:
        no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        return {
            "PREFECT_HOME": str(self.folder),
            "PREFECT_PROFILES_PATH": str(self.folder / "profiles.toml"),
            "PREFECT_PROFILE": None,
            "PREFECT_API_KEY": None,
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": self.login,
            "no_proxy": f"{no_proxy},127.0.0.1" if no_proxy else "127.0.0.1",
        }


def new_login() -> str:
    return f"farout:{secrets.token_urlsafe(24)}"


def private_folder(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Prefect's state cannot be kept in {folder}: {error.strerror}. "
            "Set FAROUT_HOME to a folder that you can write to, or run with --direct."
        ) from None
    return folder


class Server:
    """A Prefect server in a child process. It ends when its input closes, so it cannot outlive this one.

    A `lasting` server has the UI, the scheduler and automations. The others serve one command.
    """

    def __init__(self, folder: Path, login: str, port: int = 0, lasting: bool = False) -> None:
        self._log = private_folder(folder) / "server.log"
        # The user's own Prefect settings could name another database, or open the server up.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        settings = {"PREFECT_HOME": str(folder), "PREFECT_SERVER_API_AUTH_STRING": login}
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "farout.flows.server.process", str(port), str(int(lasting))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env=inherited | NO_TELEMETRY | settings,
                text=True,
                start_new_session=True,  # so that Ctrl-C leaves it up, to record how the flow ended
            )
        if not (bound := self._next_line()).isdigit():
            self.stop()
            raise InputError(f"Port {port} cannot be used: {bound}. Choose another with --port.")
        self.address = ServerAddress(folder, int(bound), login)

    @classmethod
    def for_one_command(cls) -> Server:
        # An older Prefect cannot open the database of a newer one.
        return cls(home() / f"prefect-{version('prefect')}", new_login())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        self._next_line()

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _next_line(self) -> str:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return str(line).strip()
        self.stop()
        raise FaroutError(f"The Prefect server did not start. See {self._log}, or run with --direct.")
