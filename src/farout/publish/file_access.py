"""Give a file's replacement the same readers as the file."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from farout.errors import InputError

_ACL = "system.posix_acl_access"


def copy_access(old: Path, new: Path) -> None:
    """Copy the owner, group, access control list and mode. Only root can keep another user's ownership."""
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(new, status.st_uid, -1)
        with suppress(PermissionError):
            os.chown(new, -1, status.st_gid)
        group_matters = status.st_mode >> 3 & 0o7 != status.st_mode & 0o7
        if new.stat().st_gid != status.st_gid and group_matters:
            raise InputError(
                f"{old} belongs to the group {status.st_gid}, which this user is not in, so its "
                "replacement would have other readers. Join that group, or change the file's."
            )
    if hasattr(os, "listxattr"):
        with suppress(OSError):  # the folder's default list, if it has one
            os.removexattr(new, _ACL)
        with suppress(OSError):  # the file has no list
            os.setxattr(new, _ACL, os.getxattr(old, _ACL))
    shutil.copymode(old, new)
