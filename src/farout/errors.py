"""Errors that farout explains to the user. Each message names the cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class FaroutError(Exception):
    """The run broke for a reason that farout can name."""

    exit_status = 3


class InputError(FaroutError):
    """The config, the arguments or the input cannot be used."""

    exit_status = 2


class NoSuchColumnError(InputError):
    """A setting names a column that the table lacks."""

    def __init__(self, message: str, column: str = "", setting: str = "") -> None:
        super().__init__(message)
        self.column, self.setting = column, setting


class TransientError(FaroutError):
    """A failure that may pass by itself, such as a lock or a dropped connection. Only these are retried."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid choice, or else lists some."""
    options = list(choices)
    folded = {option.casefold(): option for option in options}
    if near := get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    more = ", ..." if len(options) > 25 else "."
    return f"Choose from: {', '.join(options[:25])}{more}"
