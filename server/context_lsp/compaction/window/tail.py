"""Choosing the tail: the recent messages that stay in the view, and what is masked in them."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

from context_lsp.analysis.words import typed_text
from context_lsp.compaction.contract import Snapshot
from context_lsp.compaction.quotes import SHORT
from context_lsp.compaction.stubs import mask_stub, offload_stub
from context_lsp.core.message import Media, Message, Reasoning, Result, Text, readable_text
from context_lsp.core.view import Item, Mask
from context_lsp.formats import legal_cuts

# Where the tail is cut short, part of its room is held back for the latest results themselves.
_SKELETON_SHARE = 0.6
_STUB_TOKENS = 16


class Tail(Struct, frozen=True):
    # Items before this index are summarized, except the latest request.
    cut: int
    masks: dict[int, Mask] = {}


class Layout:
    """The places in a view that a plan turns on, as indexes of its items."""

    def __init__(self, snapshot: Snapshot, request_room: int) -> None:
        self._snapshot = snapshot
        self.items = items = snapshot.items
        self._pins = {entry.id for entry in snapshot.pinned}
        self._originals = {entry.id: entry.message for entry in snapshot.originals}
        covered = snapshot.previous.last_id if snapshot.previous else 0
        # An earlier summary goes into the new one, with any request that it kept.
        self.first = sum(item.first_id <= covered for item in items)
        cuts = legal_cuts([item.message for item in items])
        self.cuts = [cut for cut in cuts if cut >= self.first] or [self.first]
        spoken = [
            i for i, item in enumerate(items) if item.entry_id and item.message.role == "user"
        ]
        self.turns = [i for i in spoken if typed_text(items[i].message)] or spoken
        self.request = self.turns[-1] if self.turns else None
        # The whole of that request, which stays wherever the cut is.
        self.kept = (
            self._with_pastes(self.request, request_room) if self.request is not None else []
        )
        # The last step: a reply with its results, or whatever else came last.
        self.round = max((cut for cut in self.cuts if cut < len(items)), default=len(items))
        self._sizes = [
            0 if index in self.kept else sum(item.weight) for index, item in enumerate(items)
        ]

    @property
    def recent(self) -> int:
        """Where the last `keepTurns` turns start."""
        keep = self._snapshot.settings.keep_turns
        if keep == 0:
            return self.round
        start = self.turns[-keep] if len(self.turns) > keep else 0
        return max((cut for cut in self.cuts if cut <= start), default=self.cuts[0])

    def size(self, tail: Tail) -> int:
        """Without the latest request, which has a claim of its own."""
        return sum(
            self.shown_size(index, tail.masks.get(index))
            for index in range(tail.cut, len(self.items))
            if index not in self.kept
        )

    def shown_size(self, index: int, mask: Mask | None) -> int:
        item = self.items[index]
        if mask is None:
            return sum(item.weight)
        parts = list(item.message.parts)
        for number, text in mask.parts.items():
            part = parts[number]
            parts[number] = Result(part.call_id, text) if isinstance(part, Result) else Text(text)
        return sum(self._snapshot.counter.weigh(Message(item.message.role, tuple(parts))))

    def latest_round(self, room: int, fallback: int) -> Tail:
        """The last step, whole if it fits `room`; else in `fallback` tokens, or not at all."""
        whole = Tail(self.round)
        if self.size(whole) <= room:
            return whole
        indexes = [i for i in range(self.round, len(self.items)) if i not in self.kept]
        squeezed = Tail(self.round, self.offloaded(indexes, fallback))
        if self.size(squeezed) > room and len(self.items) in self.cuts:
            return Tail(len(self.items))
        return squeezed

    def extended(self, last: Tail, room: int) -> Tail:
        """`last`, with as much of the recent turns before it as `room` takes."""
        start = min(self.recent, last.cut)
        if last.cut > self.round:
            return last
        stubs = {i: mask for i in range(start, last.cut) if (mask := self._stub(i))}
        sizes = [
            self.shown_size(i, stubs[i]) if i in stubs else self._sizes[i]
            for i in range(start, last.cut)
        ]
        remaining = [*reversed(list(accumulate(reversed(sizes)))), 0]
        cut = start
        if remaining[0] > room:
            cuts = [c for c in self.cuts if start <= c <= last.cut]
            turns = [c for c in cuts if c in set(self.turns) and remaining[c - start] <= room]
            steps = (c for c in cuts if remaining[c - start] <= room * _SKELETON_SHARE)
            cut = turns[0] if turns else next(steps, last.cut)
        room -= remaining[cut - start]
        masks = {index: mask for index, mask in stubs.items() if index >= cut}
        for index in sorted(masks, reverse=True):
            room -= self._sizes[index] - sizes[index - start]
            if room < 0:
                break
            del masks[index]
        return Tail(cut, masks | last.masks)

    def offloaded(self, indexes: Sequence[int], room: int) -> dict[int, Mask]:
        """Move the largest parts of these items to files, until the rest is about `room` tokens."""
        counter = self._snapshot.counter
        parts = sorted(
            (counter.weigh(Message("user", (part,))).tokens, index, number)
            for index in indexes
            if self._is_maskable(self.items[index])
            for number, part in enumerate(self.items[index].message.parts)
            if not isinstance(part, Reasoning)
        )
        room -= sum(sum(self.items[i].weight) for i in indexes) - sum(size for size, *_ in parts)
        masks: dict[int, Mask] = {}
        for place, (size, index, number) in enumerate(parts):
            share = max(0, room) // (len(parts) - place)
            if size > share:
                entry_id = self.items[index].first_id
                part = self._originals[entry_id].parts[number]
                path = self._snapshot.output_path(entry_id, number)
                stub = offload_stub(readable_text(part), entry_id, path, share - 12, counter)
                if counter.text(stub) > share:
                    stub = mask_stub(entry_id)
                if counter.text(stub) + 12 < size:
                    size = counter.text(stub) + 12
                    earlier = masks[index].parts if index in masks else {}
                    masks[index] = Mask(entry_id, earlier | {number: stub}, offloaded=True)
            room -= size
        return masks

    def _with_pastes(self, request: int, room: int) -> list[int]:
        """People paste, and then say what they want. Shorter messages are quoted whole anyway."""
        kept = [request]
        room -= sum(self.items[request].weight)
        for index in reversed(range(request)):
            item = self.items[index]
            if not item.entry_id or item.message.role != "user":
                break
            has_media = any(isinstance(part, Media) for part in item.message.parts)
            if has_media or len(typed_text(item.message)) > SHORT:
                if (room := room - sum(item.weight)) < 0:
                    break
                kept.insert(0, index)
        return kept

    def _stub(self, index: int) -> Mask | None:
        item = self.items[index]
        if index in self.kept or not self._is_maskable(item):
            return None
        stub = mask_stub(item.first_id)
        parts = {
            number: stub
            for number, part in enumerate(item.message.parts)
            if isinstance(part, Media)
            or (isinstance(part, Result) and (part.media or len(part.text) > 3 * len(stub)))
        }
        worthwhile = parts and item.weight.tokens > 2 * _STUB_TOKENS * len(parts)
        return Mask(item.first_id, parts) if worthwhile else None

    def _is_maskable(self, item: Item) -> bool:
        return item.entry_id is not None and item.entry_id not in self._pins
