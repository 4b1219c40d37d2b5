"""The pieces of content that every format has, under different names."""

from collections.abc import Iterable
from typing import Any, Literal

from context_lsp.core.message import Media, Other, Part, Result, readable_text
from context_lsp.formats.fields import json_text
from context_lsp.protocol.wire import Json

MediaKind = Literal["image", "file", "audio", "video"]

_NOT_FOR_READING = frozenset(
    (
        "cache_control",
        "encrypted_content",
        "encrypted_index",
        "encrypted_stdout",
        "signature",
        "thoughtSignature",
        "thought_signature",
    )
)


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


def result_of(call_id: str, content: Iterable[Part], name: str = "", error: bool = False) -> Result:
    parts = list(content)
    text = "\n".join(readable_text(part) for part in parts if not isinstance(part, Media))
    media = tuple(part for part in parts if isinstance(part, Media))
    return Result(call_id, text, name, error, media)


def other(kind: str, block: Json) -> Other:
    return Other(kind, json_text(_readable(block)))


def _readable(value: Any) -> Any:
    if isinstance(value, list):
        return [_readable(element) for element in value]
    if not isinstance(value, dict):
        return value
    binary = value.get("type") == "base64"
    return {
        key: _readable(child)
        for key, child in value.items()
        if key not in _NOT_FOR_READING and not (binary and key == "data")
    }
