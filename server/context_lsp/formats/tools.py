"""Reading tool definitions, whose provider is told by their shape."""

from collections.abc import Iterable

from context_lsp.core.request import Function, Tool
from context_lsp.formats.fields import as_object, objects, optional_object, optional_string, string
from context_lsp.formats.gemini.keys import listed, lookup, spelled
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.wire import Json

SCHEMA_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)
_GEMINI_BUILTINS = (
    "codeExecution",
    "computerUse",
    "enterpriseWebSearch",
    "fileSearch",
    "googleMaps",
    "googleSearch",
    "googleSearchRetrieval",
    "mcpServers",
    "retrieval",
    "urlContext",
)


def read_tool(raw: object, where: str = "tool") -> tuple[Function, ...]:
    """The functions that one element of a `tools` list defines, in any provider's shape."""
    tool = as_object(raw, where)
    kind = optional_string(tool, "type", where)
    if tool.get("function") is not None:
        return (_function(optional_object(tool, "function", where), f"{where}.function"),)
    if kind == "custom" and "custom" in tool:
        return (_function(optional_object(tool, "custom", where), f"{where}.custom"),)
    if kind == "namespace":
        members = objects(tool.get("tools"), f"{where}.tools")
        return tuple(function for member in members for function in read_tool(*member))
    if kind not in ("", "function", "custom"):
        name = optional_string(tool, "name", where) or kind
        return (Function(name, optional_string(tool, "description", where), builtin=kind),)
    if kind or "name" in tool:
        return (_function(tool, where),)
    return _group(tool, where)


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


def _group(tool: Json, where: str) -> tuple[Function, ...]:
    """One of Gemini's tools, or the legacy `functions` of Chat Completions."""
    key = "functions" if "functions" in tool else spelled(tool, "functionDeclarations")
    declared = [_function(*each) for each in objects(listed(tool.get(key)), f"{where}.{key}")]
    builtins = [name for name in _GEMINI_BUILTINS if lookup(tool, name) is not None]
    if not declared and not builtins and tool.get(key) is None:
        # A tool that Gemini adds later is an object under its name. A function has other keys.
        builtins = [name for name, value in tool.items() if isinstance(value, dict) or value == []]
        if not builtins or len(builtins) < len(tool) or tool.keys() & SCHEMA_KEYS:
            raise InvalidParamsError(f"{where}.name", "is required, as a string")
    return (*declared, *(Function(name, builtin=name) for name in builtins))


def _function(holder: Json, where: str) -> Function:
    name = string(holder, "name", where)
    if not name:
        raise InvalidParamsError(f"{where}.name", "is empty")
    key = next((key for key in SCHEMA_KEYS if holder.get(key) is not None), None)
    return Function(
        name,
        optional_string(holder, "description", where),
        optional_object(holder, key, where) if key else None,
        holder.get("strict") is True,
    )
