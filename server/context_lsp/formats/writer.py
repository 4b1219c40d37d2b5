"""What the formats share in writing and changing messages."""

import json
from collections.abc import Callable, Mapping, Sequence

from context_lsp.core.message import Media, Message, Part, Reasoning, Result, Text
from context_lsp.core.request import Function
from context_lsp.formats.fields import objects_in, without
from context_lsp.protocol.wire import Json

Changes = Mapping[int, Part | None]
"""New parts by their index in `Message.parts`. `None` removes one."""

CACHE_KEYS = ("cache_control", "prompt_cache_breakpoint")
NO_OUTPUT = "(no output)"
NO_PARAMETERS: Json = {"type": "object", "properties": {}}
_DECODER = json.JSONDecoder(parse_constant=str)


def edit_blocks(
    blocks: Sequence[Json],
    parts: Sequence[Part],
    changes: Changes,
    rewrite: Callable[[Json, Part, Part], Json],
) -> list[Json]:
    """For a list with one block to each part. `rewrite` takes a block, its part and the new one."""
    return [
        block if new is old else rewrite(block, old, new)
        for index, (block, old) in enumerate(zip(blocks, parts, strict=False))
        if (new := changes.get(index, old)) is not None
    ]


def definition(function: Function, key: str, schema: Json | None) -> Json:
    described = {"description": function.description} if function.description else {}
    return {"name": function.name, **described, **({key: schema} if schema else {})}


def arguments_object(arguments: str) -> Json:
    """Some formats take only an object, while a model may write free text or broken JSON."""
    try:
        value = _DECODER.decode(arguments or "{}")
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"input": arguments}


def data_url(media: Media) -> str:
    return f"data:{media.mime_type};base64,{media.data}" if media.data else media.url


def is_portable(media: Media) -> bool:
    """A file id means nothing to another provider."""
    return bool(media.data) or media.url.startswith(("https://", "http://"))


def left_out(media: Media) -> Text:
    return Text(f"[{media.kind} left out: this model's API cannot take it]")


def is_blank(part: Part) -> bool:
    return type(part) is Text and (not part.text or part.text.isspace())


def says_nothing(message: Message) -> bool:
    return all(is_blank(part) or type(part) is Reasoning for part in message.parts)


def has_no_content(message: Message) -> bool:
    """Some providers take an empty string, but not a missing one."""
    return all(type(part) is Reasoning for part in message.parts)


def cache_marks(raw: Json) -> list[Json]:
    """The marks on a message, block or tool, and on the blocks in it."""
    # The proxy asks this of every message of a history, so it builds no more than it must.
    marks: list[Json] = []
    if type(content := raw.get("content")) is list:
        for block in content:
            if isinstance(block, dict):
                marks += cache_marks(block)
    for key in CACHE_KEYS:
        if raw.get(key):
            marks.append({key: raw[key]})
    return marks


def without_cache_marks(raw: Json) -> Json:
    blocks = objects_in(raw.get("content"))
    clean = list(map(without_cache_marks, blocks))
    return without(raw if clean == blocks else raw | {"content": clean}, *CACHE_KEYS)


def plain_form(raw: Json) -> Json:
    """A message or block with no cache mark, and a string for a lone block of text."""
    content = raw.get("content")
    if isinstance(content, list):
        blocks = [plain_form(each) if isinstance(each, dict) else each for each in content]
        first = blocks[0] if len(blocks) == 1 and isinstance(blocks[0], dict) else {}
        raw = raw | {"content": first["text"] if first.keys() == {"type", "text"} else blocks}
    return without(raw, *CACHE_KEYS)


def result_content(
    old: object, new: Result, text_type: str, read: Callable[[object, str], Sequence[Part]]
) -> str | list[Json]:
    """A result's new text, then the very blocks of the media that it keeps."""
    text = new.text if new.text.strip() else NO_OUTPUT
    kept = [block for block in objects_in(old) if new.media and read([block], "")[0] in new.media]
    return [{"type": text_type, "text": text}, *kept] if kept else text
