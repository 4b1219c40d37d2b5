from context_lsp.core.message import Call, Media, Message, Part, Reasoning, Result, Text
from context_lsp.formats.chat.reading import REASONING_KEYS, SIGNED_KEYS, read_content
from context_lsp.formats.fields import json_text, without
from context_lsp.formats.writer import (
    NO_OUTPUT,
    Changes,
    arguments_object,
    data_url,
    edit_blocks,
    is_portable,
    left_out,
    result_content,
)
from context_lsp.protocol.wire import Json


def write(message: Message) -> list[Json]:
    if results := message.results:
        return [
            {"role": "tool", "tool_call_id": result.call_id, "content": result.text or NO_OUTPUT}
            for result in results
        ]
    blocks = [_block(part, message.role) for part in message.parts if type(part) is not Call]
    plain = all(block["type"] == "text" for block in blocks)
    content = ("\n".join(block["text"] for block in blocks) or None) if plain else blocks
    raw: Json = {"role": message.role, "content": content}
    if calls := message.calls:
        raw["tool_calls"] = [
            {"id": call.id, "type": "function", "function": _function(call)} for call in calls
        ]
    return [raw]


def edit(raw: Json, message: Message, changes: Changes) -> Json:
    parts = message.parts
    if isinstance(result := changes.get(0), Result):
        named = {"tool_call_id": result.call_id} if raw["role"] == "tool" else {}
        shown = {"content": result_content(raw.get("content"), result, "text", read_content)}
        return raw | named | ({} if result.text == message.results[0].text else shown)
    edited = dict(raw)
    start = int(bool(parts) and type(parts[0]) is Reasoning)
    if start and 0 in changes:
        edited = without(edited, *REASONING_KEYS)
    if type(parts[-1]) is Reasoning and len(parts) - 1 in changes:
        edited = without(edited, *SIGNED_KEYS)
    content = raw.get("content")
    if isinstance(content, str):
        if start in changes:
            edited["content"] = new.text if isinstance(new := changes[start], Text) else None
    elif content:
        shifted = {index - start: part for index, part in changes.items()}
        edited["content"] = edit_blocks(content, parts[start:], shifted, _rewrite) or None
    places = [index for index, part in enumerate(parts) if type(part) is Call]
    if calls := raw.get("tool_calls"):
        shifted = {index - places[0]: part for index, part in changes.items()}
        edited["tool_calls"] = edit_blocks(calls, parts[places[0] :], shifted, _rewrite)
    if raw.get("function_call") and isinstance(call := changes.get(places[-1]), Call):
        edited["function_call"] = _function(call)
    return edited


def signed(raw: Json, signature: str) -> Json:
    """Google's endpoint looks for a signature on the first call."""
    first, *rest = raw["tool_calls"]
    extra = {"extra_content": {"google": {"thought_signature": signature}}}
    return raw | {"tool_calls": [first | extra, *rest]}


def json_arguments(call: Call) -> str:
    """The arguments as they were if they are a JSON object, else wrapped in one."""
    value = arguments_object(call.arguments)
    wrapped = not call.arguments or value == {"input": call.arguments}
    return json_text(value) if wrapped else call.arguments


def _function(call: Call) -> Json:
    return {"name": call.name, "arguments": json_arguments(call)}


def _rewrite(block: Json, old: Part, new: Part) -> Json:
    if not (isinstance(old, Call) and isinstance(new, Call)):
        return _block(new, "user")
    if new.arguments == old.arguments:
        return block | {"id": new.id}
    if block.get("function") is None:
        kind = block["type"]
        if "name" not in block[kind]:
            # Of a call whose shape we do not know, nothing can be left out.
            return block | {"id": new.id}
        key = "input" if "input" in block[kind] else "arguments"
        return block | {"id": new.id, kind: block[kind] | {key: new.arguments}}
    return block | {"id": new.id, "function": block["function"] | _function(new)}


def _block(part: Part, role: str) -> Json:
    if isinstance(part, Media):
        if role == "user" and part.kind == "image" and is_portable(part):
            detail = {"detail": part.detail} if part.detail in ("low", "high") else {}
            return {"type": "image_url", "image_url": {"url": data_url(part), **detail}}
        if role == "user" and part.data and part.mime_type == "application/pdf":
            return {"type": "file", "file": {"filename": "file.pdf", "file_data": data_url(part)}}
        part = left_out(part)
    return {"type": "text", "text": "" if isinstance(part, Call) else part.text}
