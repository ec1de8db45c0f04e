"""A lock on object storage, which lapses when its holder stops renewing it."""

from __future__ import annotations

import json
import os
import socket
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from farout.errors import FaroutError, InputError
from farout.store.remote.objects import Found, Objects, Version

LEASE_SECONDS = 60
"""How long a lease outlives its last renewal, by the storage's clock."""
_RENEWALS_PER_LEASE = 6
_POLL_SECONDS = 2
_CLOCK = ".locks/.clock"


class Lease:
    """One turn at a lock. Take it only while holding the lock of the same name on this machine."""

    def __init__(self, objects: Objects, name: str, last_token: Path) -> None:
        """`last_token` is a local file that names the last lease which was taken from this machine."""
        self._objects, self._name, self._last_token = objects, f".locks/{name}", last_token
        self._token, self._writes = os.urandom(16).hex(), count()
        self._version: Version | None = None
        self._writing, self._released = threading.Lock(), threading.Event()

    def acquire(self) -> None:
        """Wait until the lock is free or has lapsed, and take it."""
        # This machine's lock is held, so the process that took its last lease has ended.
        ended = self._last_token.read_text() if self._last_token.exists() else None
        while True:
            found = self._objects.read(self._name)
            if found is None or _holder(found) in (None, ended) or _has_lapsed(found, self._now()):
                self._last_token.write_text(self._token)
                self._version = found.version if found else None
                if self._write(self._token):
                    break
            time.sleep(_POLL_SECONDS)
        if self._objects.swap(self._name, b"{}", None):
            raise InputError(
                f"{self._objects.bucket.url()} ignores conditional writes, so two runs could overwrite each "
                "other's record. Upgrade that server, or choose another `output`."
            )
        threading.Thread(target=self._keep, daemon=True).start()

    def confirm(self) -> None:
        """Renew the lease, or raise if another process has taken it."""
        if not self._write(self._token):
            raise FaroutError(
                f"This process stalled for over {LEASE_SECONDS} seconds, and another took over its table. "
                "It has recorded nothing since. Run again if the other run does not do."
            )

    def release(self) -> None:
        self._released.set()
        with suppress(FaroutError):  # it then lapses
            self._write(None)

    def _now(self) -> datetime | None:
        """Return the storage's time, since two machines' clocks may differ by more than a lease."""
        self._objects.write(_CLOCK, b"")
        found = self._objects.read(_CLOCK)
        return found.modified if found else None

    def _keep(self) -> None:
        while not self._released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(FaroutError):  # the next renewal may get through
                self._write(self._token)

    def _write(self, token: str | None) -> bool:
        """Write the lock unless another process has, and return whether that was done."""
        with self._writing:
            if token and self._released.is_set():
                return False
            # The count makes each write a new version, which some stores derive from the content.
            about = {"host": socket.gethostname(), "lease": self._token, "write": next(self._writes)}
            content = json.dumps({"holder": token} | about).encode()
            version = self._objects.swap(self._name, content, self._version)
            if not version and (found := self._objects.read(self._name)) and _holder(found) == self._token:
                # An earlier write of ours went through, though its answer was lost.
                version = found.version
                if found.content != content:
                    version = self._objects.swap(self._name, content, version)
            self._version = version or self._version
            return bool(version)


def is_held(objects: Objects, name: str) -> bool:
    """Tell whether a process holds a lock. It goes by this machine's clock, so as to write nothing."""
    found = objects.read(f".locks/{name}")
    return bool(found and _holder(found) and not _has_lapsed(found, datetime.now(UTC)))


def _holder(found: Found) -> str | None:
    with suppress(ValueError, KeyError, TypeError):
        token: str | None = json.loads(found.content or b"")["holder"]
        return token
    return None


def _has_lapsed(lock: Found, now: datetime | None) -> bool:
    return bool(now and lock.modified and (now - lock.modified).total_seconds() > LEASE_SECONDS)
