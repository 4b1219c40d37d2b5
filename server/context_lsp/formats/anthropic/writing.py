from context_lsp.core.message import Call, Media, Message, Part, Result, Text
from context_lsp.formats.anthropic.reading import read_content
from context_lsp.formats.writer import (
    NO_OUTPUT,
    Changes,
    arguments_object,
    edit_blocks,
    is_blank,
    is_portable,
    left_out,
    result_content,
)
from context_lsp.protocol.wire import Json

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def write(message: Message) -> list[Json]:
    role = "assistant" if message.role == "assistant" else "user"
    return [{"role": role, "content": [_block(part, role) for part in message.parts]}]


def edit(raw: Json, message: Message, changes: Changes) -> Json:
    if isinstance(content := raw["content"], str):
        return raw | {"content": new.text if isinstance(new := changes.get(0), Text) else content}
    return raw | {"content": edit_blocks(content, message.parts, changes, _rewrite)}


def _rewrite(block: Json, old: Part, new: Part) -> Json:
    if isinstance(old, Call) and isinstance(new, Call):
        return block | _block(new, "assistant")
    if isinstance(old, Result) and isinstance(new, Result):
        same = (old.text, old.media) == (new.text, new.media)
        content = result_content(block.get("content"), new, "text", read_content)
        return block | {"tool_use_id": new.call_id} | ({} if same else {"content": content})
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
