"""The view: what the model sees, derived from the entries and the edits that stand.

An edit says "show this in place of that". A later summary hides every earlier edit that starts
inside its range, so taking back the later one brings the earlier ones back.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from context_lsp.core.message import Message, Weight
from context_lsp.protocol.wire import Json


class Entry(Struct, frozen=True):
    """A message as it was appended."""

    id: int
    format: str
    raw: Json
    message: Message


class Summary(Struct, frozen=True, tag="summary"):
    """Show `text` for these entries. Those in `keep` stay, and follow it."""

    first_id: int
    last_id: int
    text: str
    keep: tuple[int, ...] = ()
    # A `document` covers the history from its start. The others are the chain strategy's.
    kind: Literal["document", "steps", "sections", "words"] = "document"
    # For those, the parts of `text` that a later merge takes up: its own words, and the user's.
    gist: str = ""
    quoted: str = ""

    def hides(self, entry_id: int) -> bool:
        return self.first_id <= entry_id <= self.last_id and entry_id not in self.keep


class Mask(Struct, frozen=True, tag="mask"):
    """Show other text for some parts of an entry, by their index in `Message.parts`."""

    entry_id: int
    parts: dict[int, str]
    # Whether the texts point to output files, which must then be written.
    offloaded: bool = False


Edit = Summary | Mask


class Item(Struct, frozen=True):
    """One message of the view: an entry, with its masks applied, or a summary."""

    format: str
    raw: Json
    message: Message
    weight: Weight
    entry_id: int | None = None
    summary: Summary | None = None
    masked: bool = False
    # What comes before it has changed since the model wrote it, so its signatures no longer hold.
    stale: bool = False

    @property
    def first_id(self) -> int:
        return self.summary.first_id if self.summary else self.entry_id or 0

    @property
    def last_id(self) -> int:
        return self.summary.last_id if self.summary else self.entry_id or 0


def arrange(slots: Sequence[int | Summary], edits: Iterable[Edit]) -> list[int | Summary]:
    """Put the summaries among `edits` into `slots`, a view given as entry ids and summaries."""
    arranged = list(slots)
    for summary in outermost(edits):
        arranged = list(_with_summary(arranged, summary))
    return arranged


def outermost(edits: Iterable[Edit]) -> list[Summary]:
    """The summaries that no later one hides, by their place in the history."""
    shown: list[Summary] = []
    for edit in reversed(list(edits)):
        if isinstance(edit, Summary) and not any(
            later.first_id <= edit.first_id <= later.last_id for later in shown
        ):
            shown.append(edit)
    return sorted(shown, key=lambda summary: summary.first_id)


def masked(masks: Mapping[int, dict[int, str]], edits: Iterable[Edit]) -> dict[int, dict[int, str]]:
    """Add the masks among `edits` to `masks`, which gives other texts by entry and part."""
    merged = dict(masks)
    for edit in edits:
        if isinstance(edit, Mask):
            merged[edit.entry_id] = merged.get(edit.entry_id, {}) | edit.parts
    return merged


def last_covered(edit: Edit) -> int:
    return edit.last_id if isinstance(edit, Summary) else edit.entry_id


def _with_summary(slots: list[int | Summary], summary: Summary) -> Iterator[int | Summary]:
    placed = False
    for slot in slots:
        start = slot if isinstance(slot, int) else slot.first_id
        if not placed and start >= summary.first_id:
            placed = True
            yield summary
        inside = summary.first_id <= start <= summary.last_id
        if not inside or (isinstance(slot, int) and slot in summary.keep):
            yield slot
    if not placed:
        yield summary
