"""Messages that a compaction leaves in place: an agent's instructions, and a provider's own items.

Agents put instruction files and the environment into the history, not the system prompt. The model
needs them for as long as the session lasts, so they stay as messages, after the summary.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_lsp.analysis.notices import Span, spans
from context_lsp.compaction.record.reading import short_instruction
from context_lsp.core.message import Media, Message, Text
from context_lsp.core.view import Entry, Mask

_TAKEN_OUT = "[The rest of this message was compacted.]"


class Standing(NamedTuple):
    entry: Entry
    # Hides the rest of a message that also holds a request.
    mask: Mask | None
    # Empty for an item that only the provider can read.
    text: str


def standing_messages(entries: Sequence[Entry], opening_id: int) -> list[Standing]:
    """The most needed first: a provider's items, files, the opening's notices, and later ones.

    Of several messages on one subject, the opening's and the newest stay.
    """
    found = [
        (entry, held)
        for entry in entries
        if entry.message.role in ("user", "system")
        and not (entry.message.stays or short_instruction(entry.message))
        and (held := [span for span in spans(entry.message) if span.kind != "event"])
    ]
    subjects = {_subject(span) for entry, held in found if entry.id <= opening_id for span in held}
    ranked, seen = [], set[str]()
    for entry, held in reversed(found):
        is_opening = entry.id <= opening_id
        # Later in the user's role, a notice is about one request, unless it updates an earlier.
        lasts = entry.message.role == "system"
        new = [
            span
            for span in held
            if (is_opening or _subject(span) not in seen)
            and (lasts or span.kind == "instructions" or _subject(span) in subjects)
        ]
        seen.update(map(_subject, held))
        if new:
            has_file = any(span.kind == "instructions" for span in new)
            ranked.append(((not has_file, not is_opening), _standing(entry, new)))
    opaque = [Standing(entry, None, "") for entry in entries if entry.message.stays]
    return [*opaque, *(each for _, each in sorted(ranked, key=lambda pair: pair[0]))]


def instructions_in(message: Message, opening: bool) -> str:
    """Its instruction files and, if it helps to set the session up, its other standing notices."""
    kinds = ("instructions", "prompt") if opening else ("instructions",)
    return "\n".join(span.text for span in spans(message) if span.kind in kinds)


def _subject(span: Span) -> str:
    """Text with no tag has no subject, so only the same text replaces it."""
    return span.name if span.kind == "instructions" or span.text.lstrip()[:1] == "<" else span.text


def _standing(entry: Entry, kept: Sequence[Span]) -> Standing:
    parts = dict(_replacements(entry.message, kept))
    text = "\n".join(span.text for span in kept)
    return Standing(entry, Mask(entry.id, parts) if parts else None, text)


def _replacements(message: Message, kept: Sequence[Span]) -> Iterator[tuple[int, str]]:
    for number, part in enumerate(message.parts):
        if isinstance(part, Media):
            yield number, _TAKEN_OUT
        elif isinstance(part, Text):
            held = [span for span in spans(Message(message.role, (part,))) if span in kept]
            if sum(len(span.text.split()) for span in held) < len(part.text.split()):
                yield number, "\n".join(span.text for span in held) or _TAKEN_OUT
