"""The window strategy: recent turns stay, and all before them becomes one document."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from context_lsp.analysis.calls import argument_text, one_line
from context_lsp.analysis.names import Names, names_in
from context_lsp.compaction import builtin
from context_lsp.compaction.contract import Goal, Proposal, Snapshot
from context_lsp.compaction.document import Contents, Shares, write_document
from context_lsp.compaction.ledger import take
from context_lsp.compaction.stubs import mask_stub
from context_lsp.compaction.window.memory import Memory, edited_memory
from context_lsp.compaction.window.planning import Plan, Planner
from context_lsp.core.view import Edit, Item, Mask, Summary
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.summarizers.model import Model, Progress
from context_lsp.summarizers.passes import Task, write_sections
from context_lsp.summarizers.prompts import transcribed
from context_lsp.summarizers.sections import Sections

_ATTEMPTS = 6
# With less room than this, a model's summary would be cut off or say nothing.
_FEWEST_MODEL_TOKENS = 40


async def compact_window(
    snapshot: Snapshot, goal: Goal, model: Model | None, progress: Progress
) -> Proposal | None:
    progress("Planning", 0)
    draft = await asyncio.to_thread(_first_draft, snapshot, goal, model is not None)
    if draft is None:
        return None
    sections, author = draft.memory.sections, builtin.NAME
    if model and draft.entries and draft.plan.shares.sections >= _FEWEST_MODEL_TOKENS:
        task = await asyncio.to_thread(draft.task)
        sections = await write_sections(
            model, task, lambda what, at: progress(what, 0.1 + at * 0.8)
        )
        author = model.name
    progress("Writing the summary", 0.9)
    return await asyncio.to_thread(draft.proposal, sections, author)


def with_edited_summary(proposal: Proposal, text: str) -> Proposal:
    summaries = [edit for edit in proposal.edits if isinstance(edit, Summary)]
    if len(summaries) != 1:
        raise InvalidParamsError("summary", "this preview has no single summary to edit")
    if not text.strip():
        raise InvalidParamsError("summary", "is empty")
    [summary] = summaries
    edited = replace(summary, text=text, gist=summary.gist and text, quoted="")
    return replace(
        proposal,
        edits=tuple(edited if edit is summary else edit for edit in proposal.edits),
        memory=proposal.memory and edited_memory(proposal.memory, summary.text, text),
    )


def _first_draft(snapshot: Snapshot, goal: Goal, by_model: bool) -> "_Draft | None":
    """A plan that is known to meet the goal, before any model is paid."""
    before = snapshot.measure(())
    memory = Memory.of(snapshot.previous)
    planner = Planner(snapshot, goal, memory, by_model)
    margin, least = 0, before
    for _ in range(_ATTEMPTS):
        try:
            draft = _Draft(snapshot, goal, planner, memory, planner.plan(margin))
        except RequestFailedError:
            if before <= goal.target:
                return None
            raise
        if before <= goal.target and not (draft.entries or draft.adds_pins):
            return None
        bare = snapshot.measure(draft.edits(Sections(), Shares()))
        # With room to spare, the document need not be written to know that it fits.
        if bare + draft.plan.shares.total <= min(draft.plan.limit, before - 1):
            return draft
        size = snapshot.measure(draft.edits(Sections()))
        if size >= before and before <= goal.ceiling and not draft.adds_pins:
            return None
        excess = size - draft.plan.limit
        if excess <= 0:
            return draft
        least = min(least, bare)
        # The document can give way, but one more plan is tried first, so that it keeps its room.
        if margin and bare <= draft.plan.limit:
            return draft
        margin += excess + max(8, margin)
    if before <= goal.target:
        return None
    raise _cannot_fit(least, snapshot)


class _Draft:
    def __init__(
        self, snapshot: Snapshot, goal: Goal, planner: Planner, earlier: Memory, plan: Plan
    ) -> None:
        self._snapshot = snapshot
        self._goal = goal
        self._earlier = earlier
        self.plan = plan
        cut, layout = plan.tail.cut, planner.layout
        self.entries = planner.covered(cut)
        self.memory = earlier.after(self.entries)
        self._last_id = planner.last_covered(cut)
        self._keep = tuple(layout.items[index].first_id for index in layout.kept if index < cut)
        self._masks = list(plan.tail.masks.values())
        pins = [e for e in snapshot.pinned if e.id <= self._last_id and e.id not in self._keep]
        self.memory.pins = [entry.id for entry in pins]
        self.adds_pins = any(e.id <= earlier.last_id and e.id not in earlier.pins for e in pins)
        self._summarizes = cut > len(self._keep)

        tail = [i for i in snapshot.view(self._masks) if not self._hides(i)]
        hidden = {item.entry_id for item in tail if item.masked}
        self._masked = [entry for entry in snapshot.originals if entry.id in hidden]
        ledger = self.memory.ledger.copy()
        for entry in self._masked:
            ledger.names.read(entry.message)
        elsewhere = {*self._keep, *self.memory.pins}
        self._contents = Contents(
            pins=pins,
            notes=self.memory.notes,
            plan=planner.current_plan(cut),
            quotes=[quote for quote in self.memory.quotes if quote.entry_id not in elsewhere],
            sections=Sections(),
            ledger=ledger,
            shown=_names_shown(tail),
            focus=goal.focus,
        )

    def task(self) -> Task:
        previous = self._snapshot.previous
        # Another agent's summary is at hand, so what it covers need not be read again.
        read_to = previous.last_id if previous else 0
        return Task(
            previous=self._earlier.sections.write(),
            texts=[transcribed(e.id, e.message) for e in self.entries if e.id > read_to],
            typed=[quote.text for quote in self.memory.quotes],
            known=previous.document if previous else "",
            focus=self._goal.focus,
            max_tokens=self.plan.shares.sections,
        )

    def edits(self, sections: Sections, shares: Shares | None = None) -> tuple[Edit, ...]:
        if not self._summarizes:
            return tuple(self._masks_with_names())
        contents = replace(self._contents, sections=sections)
        text = write_document(contents, shares or self.plan.shares, self._snapshot.counter)
        first_id = self._snapshot.items[0].first_id
        return (Summary(first_id, self._last_id, text, self._keep), *self._masks)

    def proposal(self, sections: Sections, author: str) -> Proposal | None:
        snapshot, shares = self._snapshot, self.plan.shares
        picked = builtin.summarize(
            self.memory.sections, self.entries, self.memory.quotes, self._goal.focus
        )
        if author == builtin.NAME:
            sections = picked
        before = snapshot.measure(())
        limit = self.plan.limit if self.adds_pins else min(self.plan.limit, before - 1)
        quoted = shares.words
        while (size := snapshot.measure(edits := self.edits(sections))) > limit:
            if not shares.total:
                if before <= self._goal.ceiling:
                    return None
                raise _cannot_fit(size, snapshot)
            shares.give_up(max(size - limit, shares.total // 50) + 2)
        if not self._summarizes:
            return Proposal(edits, "Large messages masked", builtin.NAME)
        self.memory.sections = sections
        title = one_line(sections.title or picked.title, 80) or "Earlier messages"
        return Proposal(edits, title, author, self.memory.stored(quoted * 2, snapshot.counter))

    def _hides(self, item: Item) -> bool:
        return item.first_id <= self._last_id and item.entry_id not in self._keep

    def _masks_with_names(self) -> list[Mask]:
        """With no document to hold a ledger, each stub names what it hides."""
        names, holders = Names(), dict[str, int]()
        stubs = {mask.entry_id for mask in self._masks if not mask.offloaded}
        for entry in self._masked:
            if entry.id in stubs:
                names.read(entry.message)
                holders |= dict.fromkeys(names_in(entry.message.text), entry.id)
        wanted = (n for n in names.ranked() if n in holders and n not in self._contents.shown)
        room = self.plan.shares.ledger - 4 * len(stubs)
        held: dict[int, list[str]] = {}
        for name in take(wanted, room, self._snapshot.counter, " "):
            held.setdefault(holders[name], []).append(name)
        return [
            replace(mask, parts=mask.parts | {min(mask.parts): mask_stub(mask.entry_id, found)})
            if (found := held.get(mask.entry_id))
            else mask
            for mask in self._masks
        ]


def _names_shown(items: Sequence[Item]) -> set[str]:
    return {
        name
        for message in (item.message for item in items)
        for text in (
            message.prose,
            *map(argument_text, message.calls),
            *(result.text for result in message.results),
        )
        for name in names_in(text)
    }


def _cannot_fit(least: int, snapshot: Snapshot) -> RequestFailedError:
    return RequestFailedError(
        "contextFull",
        f"The request cannot be made smaller than about {least} tokens, of which the system "
        f"prompt, instructions and tools take {snapshot.fixed}. Allow more tokens, or remove "
        "tools, instructions or pins.",
    )
