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
_NAME_OR_NUMBER = re.compile(r"[\d.]+[eE][-+]?\d+|[\w.]*")
_BRACKET_OR_STRING = re.compile(r"""[][(){}]|"[^"]*"|'[^']*'""")
_POWER = re.compile(r"\s*\*\*\s*[-+]?\s*")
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
            # Snowflake and Oracle give every name in upper case, and a sheet may wrap one over lines.
            alike = [column for column in columns if column.casefold().split() == name.casefold().split()]
            if (name := alike[0] if len(alike) == 1 else name) not in columns:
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
            if token["call"]:
                return name + token["call"].lstrip()
            return name if root in _BUILT_IN else alias(name)

        code = _protect_powers(_TOKEN.sub(rewrite, text))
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
        """Replace the aliases in `code` with the columns' names."""
        return _ALIAS.sub(lambda alias: self.variables[int(alias[1])], code)


def _protect_powers(code: str) -> str:
    """Wrap each power outside a call in `I()`.

    There formulaic reads `**` as "all interactions up to this order", which makes `x**2` the same as `x`.
    Only a sum of several columns, as in `(a + b)**2`, keeps that meaning.
    """
    result, start = "", 0
    while start < len(code):
        end = _operand_end(code, start)
        base = code[start:end]
        grouped = base.startswith("(")
        crossed = grouped and _is_sum(base[1:-1]) and len(set(_ALIAS.findall(base))) > 1
        while base and not crossed and (power := _POWER.match(code, end)):
            end = _operand_end(code, power.end())
        if code[start:end] != base:
            result += f"I({code[start:end]})"
        else:
            end = start + 1 if grouped or not base else end
            result += code[start:end]
        start = end
    return result


def _is_sum(code: str) -> bool:
    """Whether `code` has a plus sign outside all brackets."""
    at = 0
    while at < len(code) and code[at] != "+":
        at = max(_operand_end(code, at), at + 1)
    return at < len(code)


def _operand_end(code: str, start: int) -> int:
    """Find the end of the name, number, call or bracket that begins at `start`."""
    word = _NAME_OR_NUMBER.match(code, start)
    end, depth = word.end() if word else start, 0
    if not code.startswith(("(", "{"), end):
        return end
    for token in _BRACKET_OR_STRING.finditer(code, end):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth:
            return token.end()
    return len(code)


def _is_any(kind: pa.DataType, *tests: str) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)
