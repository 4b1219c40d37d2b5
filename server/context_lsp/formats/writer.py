"""What building a request needs to know of a format. Each format's `writing` module is one."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from context_lsp.core.message import Media, Message, Part, Text
from context_lsp.core.request import Function
from context_lsp.protocol.wire import Json

Changes = Mapping[int, Part | None]
"""New parts by their index in `Message.parts`. `None` removes one."""

NO_OUTPUT = "(no output)"
NO_PARAMETERS: Json = {"type": "object", "properties": {}}
_DECODER = json.JSONDecoder(parse_constant=str)


class Writer(Protocol):
    def write(self, message: Message) -> list[Json]:
        """A message that came from another format, or from us. It holds no reasoning."""

    def edit(self, raw: Json, message: Message, changes: Changes) -> Json:
        """A copy of `raw` with some parts changed, and every other key as it was."""

    def write_tools(self, functions: Sequence[Function]) -> list[Json]: ...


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
