"""The base of every block of the config."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from farout.errors import InputError, did_you_mean
from farout.secrets import expand_variables


class Settings(BaseModel):
    """Immutable settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    context = {"key": str(key), "hint": did_you_mean(str(key), known)}
                    raise PydanticCustomError("unknown_key", "unknown key '{key}'. {hint}", context)
        return given


def listed(given: Any) -> Any:
    """Let one item stand for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


def switched(given: Any) -> Any:
    """Let `true` stand for a block with its defaults, and `false` for none."""
    return ({} if given else None) if isinstance(given, bool) else given


def _as_name(given: Any) -> Any:
    """Convert a number to text, since YAML reads a column named 2024 as a number."""
    return str(given) if type(given) is int else given


def _expanded(name: str) -> str:
    try:
        return expand_variables(name)
    except InputError as error:
        raise ValueError(str(error)) from None


Name = Annotated[str, BeforeValidator(_as_name)]
Names = Annotated[list[Name], BeforeValidator(listed)]
TableName = Annotated[Name, AfterValidator(_expanded)]
"""A database table's name. `${VAR}` is expanded at once, so that the record names the real table."""
