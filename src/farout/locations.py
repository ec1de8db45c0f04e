"""Turn settings into local paths. A mistyped address never becomes a file's name."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from farout.buckets import Bucket, is_remote
from farout.errors import InputError
from farout.secrets import expand_variables, mask

REMOTE = ".remote"
"""The file that makes a folder the mirror of an output folder in a bucket. It says which."""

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


def home() -> Path:
    """Return the folder for farout's own state."""
    return Path(os.environ.get("FAROUT_HOME") or "~/.farout").expanduser().absolute()


def output_folder(location: str | Path, base: Path, options: Mapping[str, str] | None = None) -> Path:
    """Return the folder of runs. For one in a bucket, that is its local mirror."""
    text = expand_variables(str(location))
    if is_remote(url := re.sub(r"^(\w+):[/\\]+", r"\1://", text)):  # a Path keeps one slash of the two
        return _mirror_folder(url, {name: str(value) for name, value in dict(options or {}).items()})
    return local_path(text, base, "`output`", "Give a folder, or s3://, gs:// or az://BUCKET/PATH.").resolve()


def _mirror_folder(url: str, options: dict[str, str]) -> Path:
    if mask({"options": options})["options"] != options:
        raise InputError(
            "`output_options` are copied to each worker's disk. Write a secret in them as ${VAR}."
        )
    bucket = Bucket.at(url, options)
    server = [bucket.settings.get(name) for name in ("endpoint", "base_url", "account_name")]
    digest = hashlib.sha256(json.dumps([bucket.url(), server, options]).encode()).hexdigest()
    folder = home().resolve() / "outputs" / digest[:16]
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / REMOTE).exists():
            new = folder / f"{REMOTE}.{os.urandom(4).hex()}"
            new.write_text(json.dumps({"url": bucket.url().rstrip("/"), "options": options}), "utf-8")
            new.replace(folder / REMOTE)
    except OSError as error:
        raise InputError(
            f"Cannot work in {folder}: {error.strerror}. Set FAROUT_HOME to a folder that you can write to."
        ) from None
    return folder
