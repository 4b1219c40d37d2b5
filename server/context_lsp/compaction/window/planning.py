"""Sharing out the room that a target leaves, by order of claim.

The order is: pins, the latest request, the plan, the user's words, the latest tool round, the
ledger, the written sections, the rest of the tail.
"""

from msgspec import Struct

from context_lsp.analysis.calls import plan_of
from context_lsp.compaction.contract import Goal, Snapshot
from context_lsp.compaction.document import FRAME_TOKENS, Shares, pinned_text
from context_lsp.compaction.quotes import fit_quotes, size_of
from context_lsp.compaction.window.memory import Memory
from context_lsp.compaction.window.tail import Layout, Tail
from context_lsp.core.view import Entry, Mask
from context_lsp.protocol.errors import RequestFailedError

WORDS_SHARE = 0.4
LEDGER_SHARE = 0.4
# Of the room below the ceiling, for a request that was sent in several messages.
_REQUEST_SHARE = 0.6
# A model writes better lines than `builtin` can pick, so it gets more room.
_SECTIONS = {False: (0.08, 1500), True: (0.2, 3000)}


class Plan(Struct, frozen=True):
    tail: Tail
    shares: Shares
    # The size that the whole request may have.
    limit: int


class Planner:
    def __init__(self, snapshot: Snapshot, goal: Goal, memory: Memory, by_model: bool) -> None:
        self._snapshot = snapshot
        self._goal = goal
        self._memory = memory
        self._by_model = by_model
        self._counter = snapshot.counter
        self._pins = self._counter.text(pinned_text(snapshot.pinned) + "\n".join(memory.notes))
        room = goal.ceiling - snapshot.fixed - self._pins
        self.layout = Layout(snapshot, int(room * _REQUEST_SHARE))

    def plan(self, margin: int = 0) -> Plan:
        """`margin` is held back, where an earlier plan came out larger than was reckoned."""
        layout, goal = self.layout, self._goal
        fixed = self._snapshot.fixed + self._counter.opening + FRAME_TOKENS + margin
        pins, request = self._pins, sum(layout.shown_size(index, None) for index in layout.kept)
        room, most = goal.target - fixed, goal.ceiling - fixed
        if pins > max(0, most):
            notes = self._memory.notes
            raise RequestFailedError(
                "contextFull",
                f"The pinned messages{' and your notes in the summary' if notes else ''} take "
                f"{pins} tokens, and there is room for {max(0, most)}. "
                f"Unpin some{', or undo the compaction that you edited' if notes else ''}.",
            )
        masks: dict[int, Mask] = {}
        if layout.request is not None and pins + request > most:
            masks = layout.offloaded([layout.request], max(0, room - pins) // 3)
            request = sum(layout.shown_size(index, masks.get(index)) for index in layout.kept)
        whole = min(most, max(room, pins + request + room // 2))
        tail, shares = self._shared(max(0, whole - pins - request))
        return Plan(Tail(tail.cut, tail.masks | masks), shares, max(goal.target, whole + fixed))

    def covered(self, cut: int) -> list[Entry]:
        """The entries that a cut adds to those that are summarized already."""
        last_id = self.last_covered(cut)
        return [e for e in self._snapshot.originals if self._memory.last_id < e.id <= last_id]

    def last_covered(self, cut: int) -> int:
        return max((item.last_id for item in self.layout.items[:cut]), default=0)

    def current_plan(self, cut: int) -> str:
        calls = (
            call for entry in reversed(self.covered(cut)) for call in entry.message.calls[::-1]
        )
        latest = next(filter(None, map(plan_of, calls)), self._memory.ledger.plan)
        return self._snapshot.plan or latest

    def _shared(self, room: int) -> tuple[Tail, Shares]:
        layout = self.layout
        recent = Tail(layout.recent)
        shares = self._wishes(recent.cut, room)
        if layout.size(recent) + shares.total <= room:
            return recent, shares
        shares = self._wishes(layout.round, room)
        left = room - shares.plan - shares.words
        last = layout.latest_round(left, max(left // 4, left - shares.ledger - shares.sections))
        left = room - layout.size(last)
        shares.give_up(max(0, shares.total - left))
        return layout.extended(last, left - shares.total), shares

    def _wishes(self, cut: int, room: int) -> Shares:
        """What each part would take if the summary ended at `cut`."""
        if cut == 0:
            return Shares()
        counter, layout = self._counter, self.layout
        plan = min(counter.text(self.current_plan(cut)), room // 2)
        kept = {layout.items[index].entry_id for index in layout.kept}
        quotes = [q for q in self._memory.quotes_after(self.covered(cut)) if q.entry_id not in kept]
        words = size_of(fit_quotes(quotes, int(room * WORDS_SHARE), counter), counter) + 2
        # A summary of a short history must not be as long as the history.
        replaced = sum(item.weight.tokens for item in layout.items[:cut])
        spare = max(0, replaced - words - plan - FRAME_TOKENS)
        share, most = _SECTIONS[self._by_model]
        shares = Shares(
            plan,
            words,
            ledger=int(min(room * LEDGER_SHARE, 3000 + room / 20, spare * 0.5)),
            sections=int(
                min(max(room * share, 120), most, spare * (0.45 if self._by_model else 0.3))
            ),
        )
        shares.give_up(max(0, shares.total - room))
        return shares
