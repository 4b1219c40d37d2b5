"""Turning the slots of a view into items, with each message read and weighed once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from context_lsp import formats
from context_lsp.core.message import Message, Text, Weight
from context_lsp.core.view import Edit, Entry, Item, Mask, Summary, arrange, masked
from context_lsp.counting import Counter

# No body has this epoch, so under it every signature is stale.
NO_EPOCH = -1


class View(NamedTuple):
    """What decides how entries are shown."""

    slots: Sequence[int | Summary]
    masks: Mapping[int, dict[int, str]]
    pins: set[int]
    epoch: int
    summary_role: str
    # By entry: the epoch that it answered, its offload, and its stored weight.
    epochs: Mapping[int, int]
    offloads: Mapping[int, Mask]
    weights: Mapping[int, Weight]

    def mask_of(self, entry_id: int) -> dict[int, str] | None:
        return None if entry_id in self.pins else self.masks.get(entry_id)

    def with_edits(self, edits: Sequence[Edit]) -> "View":
        slots, masks = arrange(self.slots, edits), masked(self.masks, edits)
        return self._replace(slots=slots, masks=masks, epoch=NO_EPOCH)

    def is_as_appended(self, entry_id: int) -> bool:
        offload = self.offloads.get(entry_id)
        return self.mask_of(entry_id) == (offload.parts if offload else None)


class ItemCache:
    """It holds the items of the last view that it made, and nothing older."""

    def __init__(self, counter: Counter) -> None:
        self.counter = counter
        self._entries: dict[int, tuple[dict[int, str] | None, Item]] = {}
        self._summaries: dict[tuple[Summary, str], Item] = {}

    def copy(self) -> "ItemCache":
        copy = ItemCache(self.counter)
        copy._entries, copy._summaries = self._entries, self._summaries
        return copy

    def items(self, view: View, load: Callable[[list[int]], Iterable[Entry]]) -> list[Item]:
        entries, summaries, missing = {}, {}, []
        for slot in view.slots:
            if isinstance(slot, Summary):
                key = slot, view.summary_role
                summaries[key] = self._summaries.get(key) or self._summary_item(*key)
            elif (known := self._entries.get(slot)) and known[0] == view.mask_of(slot):
                entries[slot] = known
            else:
                missing.append(slot)
        for entry in load(missing):
            entries[entry.id] = view.mask_of(entry.id), self.item(entry, view)
        self._entries, self._summaries = entries, summaries
        return [
            summaries[slot, view.summary_role]
            if isinstance(slot, Summary)
            else entries[slot][1]
            if view.epochs[slot] == view.epoch
            else replace(entries[slot][1], stale=True)
            for slot in view.slots
            # An agent that replaced its history sends its own summary, as one of the messages.
            if isinstance(slot, int) or slot.text
        ]

    def item(self, entry: Entry, view: View) -> Item:
        mask = view.mask_of(entry.id)
        raw, message = entry.raw, entry.message
        if mask:
            raw = formats.replace_parts(entry.format, raw, message, mask)
            message = formats.parse_message(entry.format, raw)
        stored = view.weights.get(entry.id) if view.is_as_appended(entry.id) else None
        weight = stored or self.counter.weigh(message)
        return Item(entry.format, raw, message, weight, entry.id, masked=bool(mask))

    def _summary_item(self, summary: Summary, role: str) -> Item:
        message = Message("system" if role == "system" else "user", (Text(summary.text),))
        return formats.summary_item(summary, role, self.counter.weigh(message))
