"""Strict reading of JSON values into typed shapes, with errors that name the field."""

import re
from typing import Any, TypeVar

import msgspec

from context_lsp.core.errors import InvalidParamsError

T = TypeVar("T")

_LOCATION = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)
_MISSING = re.compile(r"Object missing required field `(.*)`")
# Lua has one empty table, and sends it as `[]`.
_OBJECT_KEYS = ("settings", "chain", "mcpTools", "body", "usage")


def read(value: Any, shape: type[T], where: str = "") -> T:
    """Read `value` as `shape`. `where` is the path to the value, for the error message."""
    try:
        return msgspec.convert(_with_empty_objects(value), shape)
    except msgspec.ValidationError as error:
        raise _naming_the_field(str(error), where) from None
    except UnicodeError:
        raise InvalidParamsError(where or "params", "a key or name is not valid text") from None


def _with_empty_objects(value: Any) -> Any:
    if value == []:
        return {}
    if not isinstance(value, dict):
        return value
    return value | {key: _with_empty_objects(value[key]) for key in _OBJECT_KEYS if key in value}


def _naming_the_field(message: str, where: str) -> InvalidParamsError:
    located = _LOCATION.fullmatch(message)
    problem, path = located.groups() if located else (message, "")
    steps = [where, path]
    if missing := _MISSING.fullmatch(problem):
        steps.append(missing[1])
        problem = "is required"
    field = ".".join(filter(None, steps)) or "params"
    return InvalidParamsError(field, problem[:1].lower() + problem[1:300])
