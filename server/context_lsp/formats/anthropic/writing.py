from collections.abc import Sequence

from context_lsp.core.message import Call, Media, Message, Part, Result, Text
from context_lsp.core.request import Function
from context_lsp.formats.writer import (
    NO_OUTPUT,
    NO_PARAMETERS,
    Changes,
    arguments_object,
    edit_blocks,
    is_blank,
    is_portable,
    left_out,
)
from context_lsp.protocol.wire import Json

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def write(message: Message) -> list[Json]:
    role = "assistant" if message.role == "assistant" else "user"
    return [{"role": role, "content": [_block(part, role) for part in message.parts]}]


def edit(raw: Json, message: Message, changes: Changes) -> Json:
    if isinstance(raw["content"], str) and isinstance(new := changes.get(0), Text):
        return raw | {"content": new.text}
    return raw | {"content": edit_blocks(blocks(raw), message.parts, changes, _rewrite)}


def write_tools(functions: Sequence[Function]) -> list[Json]:
    return [
        {
            "name": function.name,
            **({"description": function.description} if function.description else {}),
            "input_schema": {"type": "object"} | (function.schema or NO_PARAMETERS),
        }
        for function in functions
    ]


def blocks(raw: Json) -> list[Json]:
    content = raw.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def join(raws: Sequence[Json]) -> Json:
    return raws[0] | {"content": [block for raw in raws for block in blocks(raw)]}


def without_cache_marks(raw: Json) -> Json:
    """A request may hold four marks at most, so old ones must not pile up in the history."""
    if not _is_marked(raw):
        return raw
    clean = {key: value for key, value in raw.items() if key != "cache_control"}
    if isinstance(content := raw.get("content"), list):
        clean["content"] = [without_cache_marks(b) if isinstance(b, dict) else b for b in content]
    return clean


def _is_marked(raw: Json) -> bool:
    content = raw.get("content")
    return "cache_control" in raw or (
        isinstance(content, list) and any(isinstance(b, dict) and _is_marked(b) for b in content)
    )


def _rewrite(block: Json, old: Part, new: Part) -> Json:
    if isinstance(old, Call) and isinstance(new, Call):
        return block | _block(new, "assistant")
    if isinstance(old, Result) and isinstance(new, Result):
        same = (old.text, old.media) == (new.text, new.media)
        return block | ({"tool_use_id": new.call_id} if same else _block(new, "user"))
    return _block(new, "user")


def _block(part: Part, role: str) -> Json:
    if isinstance(part, Call):
        arguments = arguments_object(part.arguments)
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
    if isinstance(part, Result):
        text = Text(NO_OUTPUT if is_blank(Text(part.text)) else part.text)
        content = [_block(text, "user"), *(_block(media, "user") for media in part.media)]
        return {
            "type": "tool_result",
            "tool_use_id": part.call_id,
            "content": content if part.media else text.text,
            **({"is_error": True} if part.is_error else {}),
        }
    if isinstance(part, Media):
        if role == "user" and (block := _media(part)):
            return block
        part = left_out(part)
    return {"type": "text", "text": part.text}


def _media(media: Media) -> Json | None:
    kind = {"image": "image", "file": "document"}.get(media.kind)
    if not kind or not is_portable(media):
        return None
    if not media.data:
        return {"type": kind, "source": {"type": "url", "url": media.url}}
    if media.mime_type not in (*_IMAGE_TYPES, "application/pdf"):
        return None
    source = {"type": "base64", "media_type": media.mime_type, "data": media.data}
    return {"type": kind, "source": source}
