"""Taking a request body apart."""

from itertools import takewhile
from typing import Any

from context_lsp.core.request import Request
from context_lsp.formats.fields import as_list, as_object, objects, optional_object, wrong_type
from context_lsp.formats.gemini.keys import listed, lookup, spelled
from context_lsp.formats.reading import FORMATS, check_format, history_key, parse_message
from context_lsp.formats.system import native_system, system_messages, with_head_system
from context_lsp.formats.tools import read_tool
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.wire import Json

_GEMINI_SCHEMA_KEYS = ("responseSchema", "responseJsonSchema", "_responseJsonSchema")
_SYSTEM_KEYS = {
    "system": "anthropic",
    "instructions": "openai-responses",
    "systemInstruction": "gemini",
    "system_instruction": "gemini",
}


def split_body(format: str, body: object, where: str = "body") -> Request:
    """Check the envelope, the system text and the tools. The history is left unread."""
    check_format(format)
    request = as_object(body, where)
    history = _history(format, request, where)
    for key, owner in _SYSTEM_KEYS.items():
        if request.get(key) and owner != format:
            raise InvalidParamsError(
                f"{where}.{key}",
                f"is a key of {owner}, but the format is {format}. Set `format` to match, or give "
                "the text as a system message",
            )
    head = list(takewhile(_is_system, history))
    for index, raw in enumerate(head):
        parse_message(format, raw, f"{where}.{history_key(format)}[{index}]")
    native = native_system(format, request, where)
    if head:
        native = with_head_system(native, format, head)
    return Request(
        native=native,
        system=system_messages(native) if native else (),
        tools=_tools(format, request, where),
        history=tuple(history[len(head) :]),
        options=_options(format, request, where),
    )


def _history(format: str, request: Json, where: str) -> list[Json]:
    key = history_key(format)
    value: Any = request.get(key)
    if value is None:
        for other in FORMATS:
            if request.get(history_key(other)):
                raise InvalidParamsError(
                    f"{where}.{history_key(other)}",
                    f"the format {format} keeps its history in `{key}`. Set `format` to match",
                )
    if format == "openai-responses" and isinstance(value, str):
        return [{"role": "user", "content": value}]
    if format == "gemini":
        value = [{"role": "user", "parts": [{"text": value}]}] if isinstance(value, str) else value
        value = listed(value)
    history = as_list(value, f"{where}.{key}")
    for index, raw in enumerate(history):
        if not isinstance(raw, dict):
            raise wrong_type(raw, "an object", f"{where}.{key}[{index}]")
    return history


def _is_system(raw: Json) -> bool:
    return raw.get("role") in ("system", "developer") and raw.get("type") in (None, "message")


def _tools(format: str, request: Json, where: str) -> tuple[Json, ...]:
    value = request.get("tools")
    tools = objects(listed(value) if format == "gemini" else value, f"{where}.tools")
    if format == "openai-chat" and request.get("functions"):
        # They stay together under their key, because a client that sends them expects legacy calls.
        tools.append(({"functions": request["functions"]}, where))
    for tool, path in tools:
        read_tool(tool, path)
    return tuple(tool for tool, _ in tools)


def _options(format: str, request: Json, where: str) -> Json:
    match format:
        case "openai-chat":
            keys = ["response_format"]
        case "openai-responses":
            keys = ["text"] if optional_object(request, "text", where).get("format") else []
        case "anthropic":
            nested = optional_object(request, "output_config", where).get("format")
            keys = ["output_config" if nested else "output_format"]
        case "gemini":
            key = spelled(request, "generationConfig")
            config = optional_object(request, key, where)
            keys = [key] if any(lookup(config, name) for name in _GEMINI_SCHEMA_KEYS) else []
        case _:
            keys = ["format"]
    return {key: request[key] for key in (*keys, "tool_choice", "thinking") if request.get(key)}
