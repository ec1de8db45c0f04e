"""Where each config's `farout serve` keeps its state, and how other commands find it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from farout.errors import InputError
from farout.flows.server.embedded import ServerAddress, new_login, private_folder
from farout.locations import home


def state_folder(config: Path) -> Path:
    return home() / f"serve-{hashlib.sha256(bytes(config.resolve())).hexdigest()[:12]}"


@contextmanager
def claimed(config: Path) -> Iterator[Path]:
    """Lock the config's state folder against a second `farout serve`."""
    from filelock import FileLock, Timeout

    folder = private_folder(state_folder(config))
    try:
        lock = FileLock(folder / "serve.lock").acquire(timeout=1)
    except Timeout:
        raise InputError(f"Another `farout serve` is serving {config}. Stop that one first.") from None
    with lock:
        (folder / "address.json").unlink(missing_ok=True)
        yield folder


def lasting_login(folder: Path, chosen: str | None) -> str:
    """Return the stored login, or store a new one. Browsers and upstream flows then survive a restart."""
    path = folder / "login"
    path.touch(mode=0o600)
    path.write_text(login := chosen or path.read_text() or new_login())
    return login


def announce_address(address: ServerAddress, tables: Sequence[str]) -> None:
    draft = address.folder / "address.new"
    draft.write_text(json.dumps({"port": address.port, "tables": tables}))
    draft.replace(address.folder / "address.json")


def serving(config: Path) -> ServerAddress | None:
    """Return the address of the `farout serve` that is serving this config now."""
    return _live(state_folder(config))


def serving_table(table: str) -> list[ServerAddress]:
    found = (_live(folder, table) for folder in sorted(home().glob("serve-*")))
    return [address for address in found if address]


def _live(folder: Path, table: str | None = None) -> ServerAddress | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        listed = json.loads((folder / "address.json").read_text())
        from filelock import FileLock, Timeout

        # The file outlasts a killed server. The lock does not.
        try:
            FileLock(folder / "serve.lock").acquire(timeout=0).lock.release()
        except Timeout:
            if table is None or table in listed["tables"]:
                return ServerAddress(folder, listed["port"], (folder / "login").read_text())
    return None
