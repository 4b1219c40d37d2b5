"""What the formats share in writing and changing messages."""

import json
from collections.abc import Callable, Mapping, Sequence

from context_lsp.core.message import Media, Message, Part, Reasoning, Text
from context_lsp.core.request import Function
from context_lsp.formats.fields import objects_in, without
from context_lsp.protocol.wire import Json

Changes = Mapping[int, Part | None]
"""New parts by their index in `Message.parts`. `None` removes one."""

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


def without_cache_marks(raw: Json) -> Json:
    """A request may hold four marks at most, so old ones must not pile up in the history."""
    blocks = objects_in(raw.get("content"))
    clean = list(map(without_cache_marks, blocks))
    return without(raw if clean == blocks else raw | {"content": clean}, "cache_control")
