"""Making and changing the messages of a history, in any format."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from context_lsp.core.message import Call, Message, Part, Result, Text
from context_lsp.core.request import Line
from context_lsp.formats.anthropic import writing as anthropic
from context_lsp.formats.chat import writing as chat
from context_lsp.formats.fields import json_text
from context_lsp.formats.gemini import writing as gemini
from context_lsp.formats.ollama import writing as ollama
from context_lsp.formats.reading import parse_message
from context_lsp.formats.responses import writing as responses
from context_lsp.formats.writer import Changes, Writer
from context_lsp.protocol.wire import Json

WRITERS: dict[str, Writer] = {
    "openai-chat": chat,
    "openai-responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
}
# In these formats one message holds all the results of a step.
JOINERS = {"anthropic": anthropic.join, "gemini": gemini.join}


def read_line(format: str, raw: Json) -> Line:
    return Line(raw, parse_message(format, raw))


def written(format: str, message: Message) -> list[Line]:
    if not message.parts:
        return []
    return [read_line(format, raw) for raw in WRITERS[format].write(message)]


def user_line(format: str, text: str) -> Line:
    return written(format, Message("user", (Text(text),)))[0]


def edited(format: str, line: Line, changes: Changes) -> list[Line]:
    """`line` with these changes: itself if there are none, and nothing if no part is left."""
    if not changes:
        return [line]
    if all(changes.get(index, part) is None for index, part in enumerate(line.message.parts)):
        return []
    return [read_line(format, WRITERS[format].edit(line.raw, line.message, changes))]


def joined(format: str, lines: Sequence[Line]) -> Line:
    if len(lines) == 1:
        return lines[0]
    return read_line(format, JOINERS[format]([line.raw for line in lines]))


def replace_parts(format: str, raw: Json, message: Message, texts: Mapping[int, str]) -> Json:
    """Show other text for some parts. A call stays a call, and a result a result."""
    changes = {index: _showing(message.parts[index], text) for index, text in texts.items()}
    return WRITERS[format].edit(raw, message, changes)


def _showing(part: Part, text: str) -> Part:
    if isinstance(part, Result):
        return replace(part, text=text, media=())
    if isinstance(part, Call):
        return replace(part, arguments=json_text({"omitted": text}))
    return Text(text)
