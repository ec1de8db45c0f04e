"""Turn a file, or keys given in code, into a checked config."""

from __future__ import annotations

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from farout.errors import InputError
from farout.schemas.config import Config
from farout.schemas.documents import Document, read_document

M = TypeVar("M", bound=BaseModel)


def load_config(path: Path) -> Config:
    if not path.exists():
        raise InputError(f"There is no config at {path}. `farout init SOURCE` writes one.")
    return parse(Config, read_document(path))


def parse(model: type[M], document: Document) -> M:
    """Check a document against a model. The error names the place of the first fault."""
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        fault = error.errors()[0]
    keys, message = list(fault["loc"]), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "unknown_key":
        keys.append(fault["ctx"]["key"])
    elif fault["type"] == "missing":
        message = f"the key '{keys[-1]}' is required. Add it."
    elif fault["type"] in ("model_type", "dict_type"):
        message = "expected `key: value` lines here. Check the indentation."
    inherited = ["defaults", *keys[2:]]
    if keys[:1] == ["tables"] and len(document.found(inherited)[1:]) > len(document.found(keys)[2:]):
        keys = inherited
    raise InputError(f"{document.where(keys)}: {message}")
