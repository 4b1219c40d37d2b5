"""Telling the format of a body, or of a bare list of messages, from its shape."""

from collections.abc import Iterator
from typing import Any

from context_lsp.protocol.wire import Json

_BODY_KEYS = {
    "gemini": ("contents", "systemInstruction", "system_instruction"),
    "openai-responses": ("input",),
}
# These say less than the messages do: a chat body that went through a gateway may have any of them.
_HINT_KEYS = {
    "anthropic": ("system", "anthropic_version", "stop_sequences", "output_config"),
    "ollama": ("options", "keep_alive", "think", "truncate"),
    "openai-responses": ("instructions", "previous_response_id"),
}
_BLOCK_TYPES = {
    "anthropic": ("tool_use", "tool_result", "redacted_thinking", "server_tool_use", "document"),
    "openai-responses": ("input_text", "output_text", "input_image", "input_file"),
    "openai-chat": ("image_url", "file"),
}


def detect_format(body_or_messages: object) -> str:
    """Plain text messages are valid in several formats, and are taken as `openai-chat`."""
    body = body_or_messages if isinstance(body_or_messages, dict) else {}
    messages = body.get("messages") if body else body_or_messages
    return next(_signs(body, _objects(messages)), "openai-chat")


def _signs(body: Json, messages: list[Json]) -> Iterator[str]:
    if "messages" not in body:
        yield from (format for format, keys in _BODY_KEYS.items() if body.keys() & keys)
    for message in messages:
        yield from _message_signs(message)
    for tool in _objects(body.get("tools")):
        if "input_schema" in tool:
            yield "anthropic"
    for format, keys in _HINT_KEYS.items():
        if body.keys() & keys and (format != "openai-responses" or "messages" not in body):
            yield format


def _message_signs(message: Json) -> Iterator[str]:
    if "parts" in message and "content" not in message:
        yield "gemini"
    if "role" not in message and "type" in message:
        yield "openai-responses"
    if "tool_name" in message or (message.get("images") and "content" in message):
        yield "ollama"
    if isinstance(message.get("thinking"), str):
        yield "ollama"
    for call in _objects(message.get("tool_calls")):
        function = call.get("function")
        as_text = isinstance(function, dict) and isinstance(function.get("arguments"), str)
        yield "openai-chat" if as_text or ("id" in call and "type" in call) else "ollama"
    for block in _objects(message.get("content")):
        if "source" in block or "signature" in block:
            yield "anthropic"
        yield from (format for format, kinds in _BLOCK_TYPES.items() if block.get("type") in kinds)


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
