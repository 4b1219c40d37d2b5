"""The two spellings of Gemini's keys, and its shorthands for lists."""

import re
from functools import cache
from typing import Any

from context_lsp.protocol.wire import Json


def spelled(holder: Json, key: str) -> str:
    """The spelling of the camelCase `key` that `holder` uses."""
    if holder.get(key) is None and holder.get(snake := _snake_case(key)) is not None:
        return snake
    return key


def lookup(holder: Json, key: str) -> Any:
    return holder.get(spelled(holder, key))


def listed(value: Any) -> Any:
    """A single object may stand for a list of one."""
    return [value] if isinstance(value, dict) and value else value


def part_list(value: Any) -> Any:
    """Google's SDKs also take a bare string for a text part."""
    parts = [value] if isinstance(value, str) else listed(value)
    if not isinstance(parts, list) or not any(isinstance(part, str) for part in parts):
        return parts
    return [{"text": part} if isinstance(part, str) else part for part in parts]


@cache
def _snake_case(key: str) -> str:
    return re.sub("([A-Z])", r"_\1", key).lower()
