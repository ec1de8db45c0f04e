"""Keep the copies of a source as private as the source."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict


class Access(TypedDict, total=False):
    """Who may read a source that not everybody may. It is empty if only the owner may."""

    group: int | None
    """The group that may read too. None stands for whichever group a copy is created with."""


BEHIND_A_LOGIN = Access(group=None)


def access_to(files: Iterable[Path], copies: Path) -> Access | None:
    """Return who may read all of these files, or None for everybody.

    A closed folder above a file counts too, unless it also lies above the folder `copies`.
    """
    if os.name == "nt":  # where a new file takes its folder's rules
        return None
    paths = {path.resolve() for path in files}
    folders = {folder for parent in {p.parent for p in paths} for folder in (parent, *parent.parents)}
    guards = [(path.stat(), stat.S_IROTH) for path in paths]
    guards += [(folder.stat(), stat.S_IXOTH) for folder in folders - set(copies.resolve().parents)]
    closed = [(status, bit) for status, bit in guards if not status.st_mode & bit]
    if not closed:
        return None
    groups = {status.st_gid if status.st_mode & bit << 3 else None for status, bit in closed}
    return Access(group=groups.pop()) if len(groups) == 1 and None not in groups else Access()


def restrict(path: Path, access: Access | None) -> None:
    """Take away the permissions on a file or folder that `access` does not give."""
    if access is None:
        return
    allowed = 0o7770 if "group" in access else 0o7700
    if (group := access.get("group")) is not None and group != path.stat().st_gid:
        try:
            os.chown(path, -1, group)
        except OSError:  # the user is not in that group
            allowed = 0o7700
    with suppress(PermissionError):  # a mounted share may have no permissions to set
        path.chmod(stat.S_IMODE(path.stat().st_mode) & allowed)
