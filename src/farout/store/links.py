"""Keep one copy of the large files that repeat between the run folders of an output folder.

They become hard links, so each folder is still whole on its own, and pruning one takes nothing from another.
"""

import filecmp
import os
from contextlib import suppress
from pathlib import Path

LARGE_BYTES = 16 << 10
"""A smaller file is not worth a link, nor a smaller array a file."""


def link_repeated_fits(folder: Path, scratch: Path) -> None:
    """Link a committed run's large fit files to equal ones in the newest other run of each table."""
    files = [folder / "fences.parquet", *(folder / "inputs").iterdir()]
    for table in folder.parent.parent.glob("[!.]*/"):
        if newest := max((run for run in table.glob("[!.]*/") if run != folder), default=None):
            files = [file for file in files if not _link(file, newest / file.relative_to(folder), scratch)]


def _link(file: Path, twin: Path, scratch: Path) -> bool:
    with suppress(OSError):  # there is no such twin, or the file system has no links: the copy stays
        mine, theirs = file.stat(), twin.stat()
        # Links share their permissions, and another table may be more private or less.
        alike = (mine.st_mode, mine.st_uid, mine.st_gid) == (theirs.st_mode, theirs.st_uid, theirs.st_gid)
        if alike and mine.st_size >= LARGE_BYTES and filecmp.cmp(file, twin, shallow=False):
            os.link(twin, scratch / "link")
            (scratch / "link").replace(file)
            return True
    return False
