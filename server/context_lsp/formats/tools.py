"""Tool definitions: read in any provider's shape, and given in the one that a format takes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from context_lsp.core.request import Function, Tool
from context_lsp.formats.base import Format
from context_lsp.formats.fields import (
    as_object,
    optional_object,
    optional_string,
    read_function,
)
from context_lsp.formats.table import TABLE
from context_lsp.formats.writer import without_cache_marks
from context_lsp.protocol.wire import Json

_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def read_tool(raw: object, where: str = "tool") -> tuple[Function, ...]:
    """The functions that one element of a `tools` list defines."""
    tool = as_object(raw, where)
    kind = optional_string(tool, "type", where)
    if owner := _owner(tool):
        return owner.read_tool(tool, where)
    if tool.get("function") is not None:
        return (read_function(optional_object(tool, "function", where), f"{where}.function"),)
    if kind in ("", "function", "custom"):
        return (read_function(tool, where),)
    name = optional_string(tool, "name", where) or kind
    return (Function(name, optional_string(tool, "description", where), builtin=kind),)


def tools_for(format: Format, tools: Sequence[Tool]) -> tuple[list[Json], tuple[Function, ...]]:
    """A body's `tools`, and the functions that the model is then given."""
    raws: list[Json] = []
    for fits, group in groupby(tools, key=lambda tool: _fits(tool, format)):
        if fits:
            raws += [without_cache_marks(tool.raw) for tool in group]
        else:
            functions = (function for tool in group for function in read_tool(tool.raw))
            raws += format.write_tools([_portable(f) for f in functions if not f.builtin])
    return raws, tuple(function for raw in raws for function in read_tool(raw))


def separate_mcp_tools(raws: Iterable[Json], format: str) -> list[Tool]:
    """A body's tools, in order. Those whose names start with `mcp_` are given their server."""
    return [Tool(raw, _server(read_tool(raw)), format) for raw in raws]


def mcp_server(name: str) -> str | None:
    """The server in `mcp__server__tool` or `mcp_server_tool`."""
    if not name.startswith("mcp_"):
        return None
    separator = "__" if name.startswith("mcp__") else "_"
    server, found, _ = name.removeprefix(f"mcp{separator}").partition(separator)
    return server if found and server else "mcp"


def _server(functions: tuple[Function, ...]) -> str | None:
    servers = {mcp_server(function.name) for function in functions}
    if not servers or None in servers:
        return None
    return servers.pop() if len(servers) == 1 else "mcp"


def _owner(raw: Json) -> Format | None:
    """`None` for a provider's built-in tool, and for a bare definition such as MCP's."""
    return next((format for format in TABLE if format.takes_tool(raw)), None)


def _fits(tool: Tool, format: Format) -> bool:
    is_builtin = tool.raw.get("type") not in (None, "", "function", "custom")
    return format.takes_tool(tool.raw) or (
        is_builtin and tool.format == format.name and not _owner(tool.raw)
    )


def _portable(function: Function) -> Function:
    """A converted call passes a tool's free text as `input`."""
    return replace(function, schema=_FREE_TEXT if function.free_text else _plain(function.schema))


def _plain(schema: Any) -> Any:
    """OpenAPI's types in capitals, as JSON Schema spells them."""
    if isinstance(schema, list):
        return [_plain(element) for element in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and value in _TYPES else _plain(value)
        for key, value in schema.items()
    }
