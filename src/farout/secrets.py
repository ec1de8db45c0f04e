"""Put secrets into settings at the last moment, and keep them out of everything that is recorded."""

import os
import re
from typing import Any
from urllib.parse import quote, unquote

from farout.errors import FaroutError, InputError, NoSuchColumnError, TransientError

MASK = "***"

_REFERENCE = re.compile(r"\$\{(secret:[\w-]+|[A-Za-z_]\w*)\}")
_SECRET_NAME = (
    r"passw(?:or)?d|passphrase|pwd|secret|token|credential|authorization"
    r"|(?:private|api|account|sas|master|encryption|storage_access)[_.-]?key"
)
# A password runs to the last @, since people paste one that holds @ or / without escaping it.
# A word with no @ is passed over whole, or it would be searched again from each :// in it.
_URL_PASSWORD = re.compile(r"://[^:/\s]*:(?:(\S+)@|\S*)")
# As above, for a setting that is one whole URL: it may hold spaces, or lack a scheme as Snowflake's does.
_SETTING_PASSWORD = re.compile(r"^(?![A-Za-z]:[/\\])(?:[^@]*?://[^:/]*|[^:]*(?!://)):(?!//)(.+)@")
# The value is quoted as in libpq, in braces as in ODBC, or bare.
_NAMED_PASSWORD = re.compile(
    rf"""(?:{_SECRET_NAME})\w{{0,20}}\s*=\s*"""
    r"""('(?:\\.|[^'\\])*'|"[^"]*"|\{(?:\}\}|[^}])*\}|(?:\\.|[^\s&])+)""",
    re.IGNORECASE,
)

# Each value that was handed out, and what is shown in its place.
_known: dict[str, str] = {}


def expand(text: str) -> str:
    """Replace `${VAR}` by the environment variable and `${secret:NAME}` by the Prefect Secret block."""

    def replaced(reference: re.Match[str]) -> str:
        value = _look_up(reference[1])
        _known[value] = reference[0]
        before, after = text[: reference.start()], text[reference.end() :]
        if re.search(r"://[^/@]*$", before) and "@" in after:
            value = quote(value, safe="")
            _known[value] = reference[0]
        return value

    expanded = _REFERENCE.sub(replaced, text)
    for pattern in (_SETTING_PASSWORD, _NAMED_PASSWORD):
        for found in pattern.finditer(expanded):
            remember(found[1].strip("'\""))
    return expanded


def expand_variables(text: str) -> str:
    """Replace `${VAR}` in a name that is recorded as it stands, and so cannot hold a secret."""
    if "${secret:" in text:
        raise InputError("A Secret block cannot be used here, since this name is recorded. Use ${VAR}.")
    return _REFERENCE.sub(lambda reference: _look_up(reference[1]), text)


def expand_options(options: dict[str, str]) -> dict[str, str]:
    """Expand a driver's options. One with a name like `password` is a secret even when it is written out."""
    expanded = {name: expand(value) for name, value in options.items()}
    for name in filter(_names_a_secret, expanded):
        remember(expanded[name])
    return expanded


def remember(secret: str) -> None:
    """Have `scrub` hide this value from now on, escaped or not."""
    for spelling in (secret, unquote(secret), quote(secret, safe="")):
        _known.setdefault(spelling, MASK)


def mask(data: Any) -> Any:
    """Return dumped settings with their passwords masked. `${...}` references stay as they are written."""
    if isinstance(data, dict):
        return {key: _mask_setting(str(key), value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [mask(item) for item in data]
    return _hide(data, _URL_PASSWORD) if isinstance(data, str) else data


def scrub(text: str) -> str:
    """Mask the passwords in an error or a log, and every value that `expand` has returned."""
    if secrets := sorted(filter(None, list(_known)), key=len, reverse=True):
        # A short value, such as `eu`, is hidden only where it stands alone.
        spellings = (re.escape(s) if len(s) >= 8 else rf"(?<!\w){re.escape(s)}(?!\w)" for s in secrets)
        pattern = "|".join([_REFERENCE.pattern, *spellings])
        text = re.sub(pattern, lambda found: _known.get(found[0], found[0]), text)
    return _hide(text, _URL_PASSWORD, _NAMED_PASSWORD)


def _mask_setting(key: str, value: Any) -> Any:
    """Mask a setting that can hold credentials. Elsewhere `tokens` may be a column that a replay needs."""
    if key == "options" and isinstance(value, dict):
        return {
            name: MASK if _names_a_secret(name) and not _REFERENCE.fullmatch(str(own)) else _mask_text(own)
            for name, own in value.items()
        }
    if key == "notify" and isinstance(value, str) and value.startswith(("http://", "https://", "${")):
        return value if _REFERENCE.fullmatch(value) else f"https://{MASK}"  # a webhook's URL is its password
    if key in ("url", "path", "source", "publish") and isinstance(value, str):
        return _mask_text(_hide(value, _SETTING_PASSWORD))
    return _mask_text(value) if key == "query" else mask(value)


def _mask_text(value: Any) -> Any:
    return _hide(value, _URL_PASSWORD, _NAMED_PASSWORD) if isinstance(value, str) else value


def _names_a_secret(name: str) -> bool:
    return re.search(_SECRET_NAME, name, re.IGNORECASE) is not None


def _hide(text: str, *patterns: re.Pattern[str]) -> str:
    def hidden(found: re.Match[str]) -> str:
        if found[1] is None or _REFERENCE.fullmatch(found[1]):
            return found[0]
        return found.string[found.start() : found.start(1)] + MASK + found.string[found.end(1) : found.end()]

    for pattern in patterns:
        text = pattern.sub(hidden, text)
    return text


def _look_up(name: str) -> str:
    if name.startswith("secret:"):
        return _secret_block(name.removeprefix("secret:"))
    if name not in os.environ:
        raise InputError(
            f"The config uses ${{{name}}}, which is not set. Set that environment variable (with --dask, on "
            "each worker)."
        )
    return os.environ[name]


def _secret_block(name: str) -> str:
    from prefect.blocks.system import Secret
    from prefect.settings import get_current_settings

    advice = "Set PREFECT_API_URL to the Prefect server that holds the block."
    # Without an address Prefect would start a temporary server, which holds no blocks.
    if not get_current_settings().api.url:
        raise InputError(f"The config uses the Secret block {name!r}, but no server is set. {advice}")
    try:
        block: Any = Secret.load(name, _sync=True)  # type: ignore[call-arg]
    except ValueError:
        raise InputError(f"The Prefect server has no Secret block named {name!r}. {advice}") from None
    return str(block.get())


def without_secrets(error: BaseException) -> FaroutError:
    """Return an error with the same message, exit status and frames, but no secret and no chain of causes."""
    if isinstance(error, NoSuchColumnError):
        return NoSuchColumnError(scrub(str(error)), scrub(error.column), error.setting)
    kind = next((kind for kind in (TransientError, InputError) if isinstance(error, kind)), FaroutError)
    named = f"{type(error).__name__}: {error}".removesuffix(": ")
    return kind(scrub(str(error) if isinstance(error, FaroutError) else named)).with_traceback(
        error.__traceback__
    )
