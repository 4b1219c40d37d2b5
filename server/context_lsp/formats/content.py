"""The pieces of content that every format has, under different names."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from context_lsp.core.message import Media, Message, Other, Part, Result, Text, readable_text
from context_lsp.formats.fields import json_text
from context_lsp.protocol.wire import Json

MediaKind = Literal["image", "file", "audio", "video"]

_KINDS: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
# The provider checks these, and no model is shown them.
_NEVER_SHOWN = frozenset(
    (
        "cache_control",
        "encrypted_index",
        "fingerprint",
        "signature",
        "thoughtSignature",
        "thought_signature",
    )
)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{256,}=*")


def media_at(kind: MediaKind, address: str, detail: str = "") -> Media:
    """Media given by a URL, a `data:` URL or a provider's file id."""
    if address.startswith("data:"):
        header, _, data = address.partition(",")
        if header.endswith(";base64"):
            return Media(kind, header[len("data:") :].partition(";")[0], data, detail=detail)
    return Media(kind, url=address, detail=detail)


def inline_file(data: str) -> Media:
    """OpenAI's `file_data`: a `data:` URL, or a PDF as bare base64."""
    if data.startswith("data:"):
        return media_at("file", data)
    return Media("file", "application/pdf", data)


def kind_of(mime_type: str) -> MediaKind:
    return _KINDS.get(mime_type.partition("/")[0], "file")


def result_of(call_id: str, content: Iterable[Part], name: str = "", error: bool = False) -> Result:
    parts = tuple(content)
    if len(parts) == 1 and type(parts[0]) is Text:
        return Result(call_id, parts[0].text, name, error)
    text = "\n".join(readable_text(part) for part in parts if not isinstance(part, Media))
    return Result(call_id, text, name, error, tuple(Message("tool", parts).media))


def other(kind: str, block: Json) -> Other:
    """Any block, known or not, as what can be read in it and the size of the rest."""
    media: list[Media] = []
    encrypted = 0

    def is_readable(key: str, value: Any, holder: Json) -> bool:
        nonlocal encrypted
        if key in _NEVER_SHOWN or not isinstance(value, str):
            return key not in _NEVER_SHOWN
        if key == "data" and holder.get("type") == "base64":
            mime_type = str(holder.get("media_type"))
            media.append(Media(kind_of(mime_type), mime_type, value))
        elif value.startswith("data:") and ";base64," in value[:80]:
            media.append(media_at(kind_of(value[len("data:") : 80]), value))
        elif key.startswith("encrypted_") or _BASE64.fullmatch(value):
            encrypted += len(value)
        else:
            return True
        return False

    def readable(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: readable(v) for k, v in value.items() if is_readable(k, v, value)}
        return list(map(readable, value)) if isinstance(value, list) else value

    text = json_text(readable(block))
    return Other(kind, text, encrypted, tuple(media))
