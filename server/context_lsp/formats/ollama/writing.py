from collections.abc import Sequence

from context_lsp.core.message import Call, Media, Message, Part, Reasoning, Result, Text
from context_lsp.core.request import Function
from context_lsp.formats.chat import writing as chat
from context_lsp.formats.fields import without
from context_lsp.formats.writer import NO_OUTPUT, Changes, arguments_object, edit_blocks, left_out
from context_lsp.protocol.wire import Json


def write(message: Message) -> list[Json]:
    if results := message.results:
        return [_result(result) for result in results]
    raw = {"role": message.role, **_content(message.parts)}
    if calls := message.calls:
        return [raw | {"tool_calls": [_call(call) for call in calls]}]
    return [raw]


def edit(raw: Json, message: Message, changes: Changes) -> Json:
    if isinstance(result := changes.get(0), Result):
        named = {"tool_call_id": result.call_id} if raw.get("tool_call_id") else {}
        return without(raw, "images") | named | _content((Text(result.text), *result.media))
    parts = [changes.get(index, part) for index, part in enumerate(message.parts)]
    kept = [part for part in parts if part]
    thinks = any(type(part) is Reasoning for part in kept)
    edited = without(raw, "images", *(() if thinks else ("thinking",))) | _content(kept)
    if calls := message.calls:
        first = len(parts) - len(calls)
        shifted = {index - first: part for index, part in changes.items()}
        edited["tool_calls"] = edit_blocks(raw["tool_calls"], calls, shifted, _rewrite)
    return edited


def write_tools(functions: Sequence[Function]) -> list[Json]:
    return chat.write_tools(functions)


def _content(parts: Sequence[Part]) -> Json:
    texts, images = [], []
    for part in parts:
        if isinstance(part, Media):
            if part.kind == "image" and part.data:
                images.append(part.data)
            else:
                texts.append(left_out(part).text)
        elif not isinstance(part, Call | Reasoning):
            texts.append(part.text)
    return {"content": "\n".join(texts), **({"images": images} if images else {})}


def _call(call: Call) -> Json:
    function = {"name": call.name, "arguments": arguments_object(call.arguments)}
    return {**({"id": call.id} if call.id else {}), "function": function}


def _rewrite(block: Json, old: Part, new: Part) -> Json:
    assert isinstance(new, Call)
    written = _call(new)
    return block | written | {"function": block["function"] | written["function"]}


def _result(result: Result) -> Json:
    named = {"tool_call_id": result.call_id} if result.call_id else {}
    content = _content((Text(result.text or NO_OUTPUT), *result.media))
    return {"role": "tool", **content, "tool_name": result.name, **named}
