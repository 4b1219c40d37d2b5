"""System text: where each format keeps it, and how more is added after it."""

from collections.abc import Sequence
from typing import Any

from context_lsp.core.message import Message, Text
from context_lsp.core.request import NativeSystem, Preamble
from context_lsp.formats.anthropic.reading import read_content
from context_lsp.formats.fields import as_object, optional_string
from context_lsp.formats.gemini.keys import part_list, spelled
from context_lsp.formats.gemini.reading import read_parts
from context_lsp.formats.reading import history_key, parse_message
from context_lsp.protocol.setup import Instruction
from context_lsp.protocol.wire import Json


def native_system(format: str, request: Json, where: str) -> NativeSystem | None:
    """The system text that a request holds outside its history."""
    body: Json = {}
    if format == "openai-responses":
        if text := optional_string(request, "instructions", where):
            body = {"instructions": text}
    elif format == "anthropic":
        if request.get("system") != "" and read_content(request.get("system"), f"{where}.system"):
            body = {"system": request["system"]}
    elif format == "gemini":
        key = spelled(request, "systemInstruction")
        if value := request.get(key):
            shorthand = isinstance(value, str | list)
            content = {"parts": value} if shorthand else as_object(value, f"{where}.{key}")
            if "text" in content:
                content = {"parts": [content]}
            if read_parts(parts := content.get("parts"), f"{where}.{key}.parts"):
                if not isinstance(parts, dict):
                    content = content | {"parts": part_list(parts)}
                body = {"systemInstruction": content}
    return NativeSystem(format, body) if body else None


def with_head_system(native: NativeSystem | None, format: str, raws: list[Json]) -> NativeSystem:
    """Add system or developer messages that come before any other message."""
    body = _body_in(format, native)
    if format in ("anthropic", "gemini"):
        texts = [parse_message(format, raw).prose for raw in raws]
        return NativeSystem(format, with_texts(format, body, texts))
    key = history_key(format)
    return NativeSystem(format, body | {key: [*body.get(key, ()), *raws]})


def system_messages(native: NativeSystem) -> tuple[Message, ...]:
    body = native.body
    messages = [
        parse_message(native.format, raw) for raw in body.get(history_key(native.format), ())
    ]
    if "instructions" in body:
        messages.insert(0, Message("system", (Text(body["instructions"]),)))
    if "system" in body:
        messages.append(Message("system", read_content(body["system"], "system")))
    if "systemInstruction" in body:
        parts = read_parts(body["systemInstruction"]["parts"], "systemInstruction.parts")
        messages.append(Message("system", parts))
    return tuple(messages)


def system_texts(native: NativeSystem) -> list[str]:
    return [text for message in system_messages(native) if (text := message.prose)]


def instruction_text(instruction: Instruction) -> str:
    """An instruction file as it appears in the system text."""
    return f"Instructions from {instruction.name}:\n\n{instruction.text}"


def system_body(format: str, preamble: Preamble, more: Sequence[str] = ()) -> Json:
    """A body with all the system text of `preamble`, then `more`."""
    own = [preamble.system_prompt, *map(instruction_text, preamble.instructions)]
    return with_texts(format, _body_in(format, preamble.native), [*own, *more])


def with_texts(format: str, body: Json, texts: Sequence[str]) -> Json:
    texts = [text for text in texts if text and not text.isspace()]
    if not texts:
        return body
    joined = "\n\n".join(texts)
    if format == "anthropic":
        system: Any = body.get("system", "")
        if isinstance(system, str):
            return {"system": f"{system}\n\n{joined}" if system else joined}
        return {"system": [*system, {"type": "text", "text": joined}]}
    if format == "gemini":
        content = body.get("systemInstruction", {"parts": []})
        parts = [*part_list(content["parts"]), {"text": joined}]
        return {"systemInstruction": content | {"parts": parts}}
    key = history_key(format)
    if format == "openai-responses" and key not in body:
        return {"instructions": "\n\n".join(filter(None, [body.get("instructions"), joined]))}
    return body | {key: [*body.get(key, ()), {"role": "system", "content": joined}]}


def _body_in(format: str, native: NativeSystem | None) -> Json:
    if native is None:
        return {}
    return native.body if native.format == format else with_texts(format, {}, system_texts(native))
