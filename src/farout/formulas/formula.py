"""A model formula, matched to a table's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from farout.errors import InputError, did_you_mean

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)` | \bQ\(\s*(?P<mark>["'])(?P<quoted>.*?)(?P=mark)\s*\) | "[^"]*" | '[^']*'
    | (?<![\w.])(?P<name>[^\W\d][\w.]*)(?P<call>\s*(?:\(|=(?!=)))? | \^""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"_farout_(\d+)_")
_SUM = re.compile(rf"\s*{_ALIAS.pattern}\s*~\s*{_ALIAS.pattern}(\s*\+\s*{_ALIAS.pattern})*\s*")
_QUANTITIES = ("integer", "floating", "decimal", "boolean", "null", "date", "timestamp", "duration")
_LABELS = ("string", "large_string", "string_view", "time")
_BUILT_IN = {"np", "contr", "True", "False", "None", "Treatment", "Sum", "Helmert", "Diff", "Poly"}


@dataclass(frozen=True)
class Formula:
    text: str
    code: str
    """The text with an alias for each column, so that any name can stand in a Python expression."""
    variables: tuple[str, ...]
    """The columns that it reads, in order of appearance."""
    labels: frozenset[str]
    """The variables that hold categories, not quantities."""

    @classmethod
    def parse(cls, text: str, schema: pa.Schema) -> Formula:
        columns = {name: None for name in schema.names if not name.startswith("_farout")}
        variables: dict[str, str] = {}

        def alias(name: str) -> str:
            if name not in columns:
                raise InputError(
                    f"The formula {text!r} names {name!r}, but the table has no such column. "
                    f"{did_you_mean(name, columns)} A name with spaces or signs goes in backticks."
                )
            if not _is_any(kind := schema.field(name).type, *_QUANTITIES, *_LABELS):
                raise InputError(f"The formula {text!r} cannot use {name!r} ({kind}). Derive a plain column.")
            return variables.setdefault(name, f"_farout_{len(variables)}_")

        def rewrite(token: re.Match[str]) -> str:
            if (name := token["name"]) is None:
                quoted = token["ticked"] or token["quoted"]
                # In Python ^ is exclusive or, but whoever writes it in a formula means a power.
                return alias(quoted) if quoted else "**" if token[0] == "^" else token[0]
            root, dot, rest = name.partition(".")
            if name in columns and not token["call"]:
                return alias(name)
            if dot and root in columns and root not in _BUILT_IN:
                return f"{alias(root)}.{rest}{token['call'] or ''}"
            return token[0] if token["call"] or root in _BUILT_IN else alias(name)

        code = _TOKEN.sub(rewrite, text)
        labels = frozenset(name for name in variables if _is_any(schema.field(name).type, *_LABELS))
        formula = cls(text, code, tuple(variables), labels)
        if "~" not in code or not formula.responses:
            raise InputError(f"The formula {text!r} has no response. Write it as `response ~ predictors`.")
        if re.search(r"[~+]\s*\.\s*($|[-+])", code):
            raise InputError(f"The formula {text!r} has a dot for all other columns. Name the predictors.")
        return formula

    @property
    def response(self) -> str:
        return self.spelt_out(self.code.partition("~")[0].strip())

    @property
    def responses(self) -> tuple[str, ...]:
        """The variables left of the tilde."""
        return self.read_by(self.code.partition("~")[0])

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.read_by(self.code.partition("~")[2])

    @property
    def is_plain(self) -> bool:
        """Whether it is one numeric column on a sum of others, which takes no library to evaluate."""
        distinct = len(_ALIAS.findall(self.code)) == len(self.variables)
        return bool(_SUM.fullmatch(self.code)) and distinct and not self.labels

    @property
    def aliases(self) -> Mapping[str, str]:
        return {name: f"_farout_{i}_" for i, name in enumerate(self.variables)}

    def read_by(self, code: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.variables[int(i)] for i in _ALIAS.findall(code)))

    def spelt_out(self, code: str) -> str:
        """`code` with the columns' own names."""
        return _ALIAS.sub(lambda alias: self.variables[int(alias[1])], code)


def _is_any(kind: pa.DataType, *tests: str) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)
