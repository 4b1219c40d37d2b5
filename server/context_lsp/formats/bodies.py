"""Taking a request body apart, and building the one that a provider accepts from a view."""

from collections.abc import Sequence
from itertools import takewhile

from context_lsp.core.message import Message, Weight
from context_lsp.core.request import NativeSystem, Preamble, Rendering, Request
from context_lsp.core.view import Item, Summary
from context_lsp.formats.base import OPENING, Format
from context_lsp.formats.fields import as_list, as_object, at_path, objects, wrong_type
from context_lsp.formats.history import arrange_steps
from context_lsp.formats.table import TABLE, format_named, parse_message
from context_lsp.formats.tools import read_tool, tools_for
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import Instruction
from context_lsp.protocol.wire import Json


def split_body(format: str, body: object, where: str = "body") -> Request:
    """Check the envelope, the system text and the tools. The history is left unread."""
    own = format_named(format)
    request = as_object(body, where)
    history = _history(own, request, where)
    for other in TABLE:
        for key in other.system_keys:
            if request.get(key) and key not in own.system_keys:
                raise InvalidParamsError(
                    f"{where}.{key}",
                    f"is a key of {other.name}, but the format is {format}. Set `format` to match, "
                    "or give the text as a system message",
                )
    head = list(takewhile(_is_system, history))
    for index, raw in enumerate(head):
        parse_message(format, raw, f"{where}.{own.history_key}[{index}]")
    system = own.read_system(request, where)
    native = NativeSystem(format, system) if system else None
    if head:
        native = with_head_system(native, format, head)
    tools = objects(own.listed_tools(request), f"{where}.tools")
    for tool, path in tools:
        read_tool(tool, path)
    paths = (*own.schema_paths, "tool_choice", "thinking")
    keys = (path.partition(".")[0] for path in paths if at_path(request, path))
    return Request(
        native=native,
        system=system_messages(native) if native else (),
        tools=tuple(tool for tool, _ in tools),
        history=tuple(history[len(head) :]),
        options={key: request[key] for key in keys},
    )


def render(
    format: str, model: str, window: int, preamble: Preamble, items: Sequence[Item]
) -> Rendering:
    own = format_named(format)
    texts = [preamble.system_prompt, *map(instruction_text, preamble.instructions)]
    first = items[0] if items and items[0].summary else None
    moved = first is not None and first.message.role == "system" and not own.has_system_role
    if moved:
        texts, items = [*texts, items[0].message.prose], items[1:]
    head = _with_texts(own, _system_in(own, preamble.native), texts)
    lines = arrange_steps(own, items)
    if moved and (not lines or lines[0].message.role != "user"):
        lines.insert(0, own.user_line(OPENING))
    lines = list(own.repair(model.lower(), lines))
    tools, functions = tools_for(own, preamble.tools)
    history = [*head.get(own.history_key, ()), *(line.raw for line in lines)]
    body = head | {own.history_key: history} | ({"tools": tools} if tools else {})
    system = system_messages(NativeSystem(format, head))
    return Rendering(own.finish(body, model.lower(), window), system, functions, tuple(lines))


def summary_item(summary: Summary, role: str, weight: Weight) -> Item:
    raw: Json = {"role": role, "content": summary.text}
    return Item(TABLE[0].name, raw, TABLE[0].read(raw, "summary"), weight, summary=summary)


def with_head_system(native: NativeSystem | None, format: str, raws: list[Json]) -> NativeSystem:
    """Add system or developer messages that come before any other message."""
    own = format_named(format)
    system, key = _system_in(own, native), own.history_key
    if own.has_system_role:
        return NativeSystem(format, system | {key: [*system.get(key, ()), *raws]})
    texts = [parse_message(format, raw).prose for raw in raws]
    return NativeSystem(format, _with_texts(own, system, texts))


def system_messages(native: NativeSystem) -> tuple[Message, ...]:
    own = format_named(native.format)
    listed = tuple(own.read(raw, "system") for raw in native.body.get(own.history_key, ()))
    parts = own.system_parts(native.body)
    return (Message("system", parts), *listed) if parts else listed


def system_texts(native: NativeSystem) -> list[str]:
    return [text for message in system_messages(native) if (text := message.prose)]


def instruction_text(instruction: Instruction) -> str:
    """An instruction file as it appears in the system text."""
    return f"Instructions from {instruction.name}:\n\n{instruction.text}"


def _with_texts(format: Format, system: Json, texts: Sequence[str]) -> Json:
    joined = "\n\n".join(text for text in texts if text and not text.isspace())
    return format.add_system(system, joined) if joined else system


def _system_in(format: Format, native: NativeSystem | None) -> Json:
    if native is None:
        return {}
    if native.format == format.name:
        return native.body
    return _with_texts(format, {}, system_texts(native))


def _history(format: Format, request: Json, where: str) -> list[Json]:
    key = format.history_key
    for other in TABLE if request.get(key) is None else ():
        if request.get(other.history_key):
            raise InvalidParamsError(
                f"{where}.{other.history_key}",
                f"the format {format.name} keeps its history in `{key}`. Set `format` to match",
            )
    history = as_list(format.listed_history(request.get(key)), f"{where}.{key}")
    for index, raw in enumerate(history):
        if not isinstance(raw, dict):
            raise wrong_type(raw, "an object", f"{where}.{key}[{index}]")
    return history


def _is_system(raw: Json) -> bool:
    return raw.get("role") in ("system", "developer") and raw.get("type") in (None, "message")
