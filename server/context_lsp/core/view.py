"""The view: what the model sees, derived from the entries and the edits that stand.

An edit says "show this in place of that". A later summary hides every earlier edit that starts
inside its range, so taking back the later one brings the earlier ones back.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from context_lsp.core.message import Json, Message, Weight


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

    def hides(self, entry_id: int) -> bool:
        return self.first_id <= entry_id <= self.last_id and entry_id not in self.keep


class Mask(Struct, frozen=True, tag="mask"):
    """Show other text for some parts of an entry, by their index in `Message.parts`."""

    entry_id: int
    parts: dict[int, str]
    # Whether the text points to the entry's output file, which must then be written.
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


def arrange(slots: Sequence[int | Summary], edits: Iterable[Edit]) -> list[int | Summary]:
    """Put the summaries among `edits` into `slots`, a view given as entry ids and summaries."""
    arranged = list(slots)
    for edit in edits:
        if isinstance(edit, Summary):
            arranged = list(_with_summary(arranged, edit))
    return arranged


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
