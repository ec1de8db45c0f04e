"""Tell a local path from an address, so that a mistyped address never becomes a file's name."""

import re
from pathlib import Path

from farout.errors import InputError
from farout.secrets import expand_variables

_ADDRESS = re.compile(
    r"^[A-Za-z][\w+.-]+:[/\\]"  # a scheme, with one slash or two. A drive has a single letter
    r"|^[A-Za-z][\w+.-]+:\w+:/"  # jdbc:postgresql://
    r"|^(?![A-Za-z]:[/\\])[^:]*:.+@"  # user:password@host
    r"|(?:^|[\s;])(?:host|server|dbname|password|pwd)\s*=(?![^/\s;]*(?:/|$))"  # but no Hive folder
    r"|(?:^|[\s;?&])(?:password|pwd)\s*=",
    re.IGNORECASE,
)


def local_path(location: str | Path, base: Path, setting: str, advice: str = "Give a local path.") -> Path:
    """Return a location as a path from `base`. Refuse one that reads as a URL or a connection string."""
    path = base / Path(location).expanduser()
    if _ADDRESS.search(str(location)) and not path.is_file():
        # The text is left out: there is no telling where a malformed address holds its password.
        raise InputError(f"{setting} reads as an address, but not as one that farout can use. {advice}")
    return path


def output_folder(location: str | Path, base: Path) -> Path:
    """Return the folder of runs."""
    advice = "Runs are kept on a local or mounted disk: give a folder there."
    return local_path(expand_variables(str(location)), base, "`output`", advice).resolve()
