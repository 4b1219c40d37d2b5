"""Tool definitions in the shape that one format takes."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from context_lsp.core.request import Function, Tool
from context_lsp.formats.anthropic.writing import without_cache_marks
from context_lsp.formats.lines import WRITERS
from context_lsp.formats.tools import read_tool
from context_lsp.protocol.wire import Json

_GEMINI_TYPE = re.compile(r"OBJECT|ARRAY|STRING|NUMBER|INTEGER|BOOLEAN|NULL")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def tools_body(format: str, tools: Sequence[Tool]) -> tuple[Json, tuple[Function, ...]]:
    """The keys of a body that define `tools`, and the functions that the model is then given."""
    raws: list[Json] = []
    for fits, group in groupby(tools, key=lambda tool: _fits(tool, format)):
        if fits:
            raws += [without_cache_marks(tool.raw) for tool in group]
        else:
            functions = (function for tool in group for function in _functions_of(tool.raw))
            raws += WRITERS[format].write_tools([_standard(f) for f in functions if not f.builtin])
    legacy = [function for raw in raws for function in raw.get("functions", ())]
    modern = [raw for raw in raws if "functions" not in raw]
    body = {key: value for key, value in (("tools", modern), ("functions", legacy)) if value}
    return body, tuple(function for raw in raws for function in read_tool(raw))


def _fits(tool: Tool, format: str) -> bool:
    raw = tool.raw
    kind = raw.get("type")
    if raw.get("function") is not None:
        return format in ("openai-chat", "ollama") and kind == "function"
    if "functions" in raw or (kind == "custom" and "custom" in raw):
        return format == "openai-chat"
    if "input_schema" in raw:
        return format == "anthropic"
    if "inputSchema" in raw:
        return False
    if kind in ("function", "custom", "namespace"):
        return format == "openai-responses"
    if kind:
        return format == tool.format
    return format == "gemini" and "name" not in raw


def _functions_of(raw: Json) -> tuple[Function, ...]:
    """OpenAI's custom tools take free text, which a converted call passes as `input`."""
    if raw.get("type") == "namespace":
        return tuple(
            function for tool in raw.get("tools") or () for function in _functions_of(tool)
        )
    return tuple(
        replace(function, schema=_FREE_TEXT)
        if raw.get("type") == "custom" and function.schema is None
        else function
        for function in read_tool(raw)
    )


def _standard(function: Function) -> Function:
    return replace(function, schema=_json_schema(function.schema))


def _json_schema(schema: Any) -> Any:
    """Gemini spells types in capitals, which no other provider takes."""
    if isinstance(schema, list):
        return [_json_schema(element) for element in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower()
        if key == "type" and isinstance(value, str) and _GEMINI_TYPE.fullmatch(value)
        else _json_schema(value)
        for key, value in schema.items()
    }
