"""Fill the HTML templates."""

from __future__ import annotations

import base64
import hashlib
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from farout.reports import words

_HERE = Path(__file__).parent
STATIC = _HERE / "static"
_LIBRARY = ("vendor/charts.min.js", "axes.js")


def page(template: str, charts: Sequence[str], **values: Any) -> str:
    """One HTML file that holds its style and scripts, and can load nothing else.

    `charts` names the scripts under static/ that draw its figures.
    """
    scripts = [_script(name) for name in (*(_LIBRARY if charts else ()), *charts, "page.js")]
    # Plot styles its drawings inline. Scripts run only if they are exactly these.
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src {' '.join(digest for _, digest in scripts)}"
    )
    return render(
        template, policy=policy, style=_static("style.css"), scripts=[s for s, _ in scripts], **values
    )


def render(template: str, **values: Any) -> str:
    """Fill a template. Every text is escaped, and its control characters are spelt out."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    # Compiling the templates takes longer than filling them, so they are cached beside Python's own bytecode.
    compiled = _HERE / "__pycache__"
    environment = Environment(
        bytecode_cache=FileSystemBytecodeCache(str(compiled)) if os.access(compiled, os.W_OK) else None,
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: words.visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    named = ("number", "cell", "total", "change", "percent", "p_value", "count", "clipped", "spoken", "when")
    environment.filters |= {name: getattr(words, name) for name in named}
    environment.filters["with_code"] = _with_code
    environment.filters["verbatim"] = escape  # for a form's value, which must come back unchanged
    return environment


def _with_code(text: str) -> Markup:
    """Escape a message, and set what it has in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(words.visible(text)))))


@cache
def _static(name: str) -> Markup:
    return Markup((STATIC / name).read_text(encoding="utf-8"))


@cache
def _script(name: str) -> tuple[Markup, str]:
    digest = hashlib.sha256((text := _static(name)).encode()).digest()
    return text, f"'sha256-{base64.b64encode(digest).decode()}'"
