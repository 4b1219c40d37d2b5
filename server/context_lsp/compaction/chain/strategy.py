"""The chain strategy: PentAGI's step-by-step summarization, over our edits and summarizers."""

import asyncio
from collections.abc import Sequence

from context_lsp.analysis.words import quotable_text
from context_lsp.compaction import builtin
from context_lsp.compaction.chain.limits import ChainLimits
from context_lsp.compaction.chain.passes import PASSES, Span, sections_of, size_of
from context_lsp.compaction.contract import Proposal, Snapshot
from context_lsp.compaction.document import pinned_text
from context_lsp.core.message import utf8_size
from context_lsp.core.view import Item, Summary, outermost
from context_lsp.summarizers.model import Model, Progress
from context_lsp.summarizers.passes import Task, write_paragraph
from context_lsp.summarizers.prompts import transcribed

PARALLEL_SUMMARIES = 4
_LONGEST_PARAGRAPH = 400
_SHORTEST_PARAGRAPH = 64


class Chain:
    """One session's chain. It remembers summaries, so that none is paid for twice."""

    def __init__(self) -> None:
        # By the span's ids and size. `None` stands for a summary that was no smaller.
        self._written: dict[tuple[int, int, int], str | None] = {}

    def has_work(self, items: Sequence[Item], system_text: str, limits: ChainLimits) -> bool:
        sections = sections_of(items, system_text)
        return any(self._is_open(span) for each in PASSES for span in each(sections, limits))

    async def compact(
        self,
        snapshot: Snapshot,
        limits: ChainLimits,
        focus: str,
        model: Model | None,
        progress: Progress,
    ) -> Proposal | None:
        edits: list[Summary] = []
        turns = asyncio.Semaphore(PARALLEL_SUMMARIES)

        async def in_turn(span: Span) -> Summary | None:
            async with turns:
                return await self._summarize(span, snapshot, limits, focus, model)

        for number, spans_of in enumerate(PASSES):
            progress("Summarizing steps", number / len(PASSES))
            items = await asyncio.to_thread(snapshot.view, edits)
            spans = filter(
                self._is_open, spans_of(sections_of(items, snapshot.system_text), limits)
            )
            tasks = [asyncio.ensure_future(in_turn(span)) for span in spans]
            try:
                edits += filter(None, await asyncio.gather(*tasks))
            finally:
                for task in tasks:
                    task.cancel()
        if not edits:
            return None
        shown = outermost(edits)
        title = f"Entries {shown[0].first_id} to {shown[-1].last_id}"
        return Proposal(tuple(shown), title, model.name if model else builtin.NAME)

    def landed(self) -> None:
        self._written = {key: gist for key, gist in self._written.items() if gist is None}

    def _is_open(self, span: Span) -> bool:
        key = (*span.ids, size := size_of(span.items))
        return size > len(_label(span)) + 1 and self._written.get(key, "") is not None

    async def _summarize(
        self, span: Span, snapshot: Snapshot, limits: ChainLimits, focus: str, model: Model | None
    ) -> Summary | None:
        first_id, last_id = span.ids
        size = size_of(span.items)
        verbatim = span.kind == "steps" or not limits.sum_msg_human_in_qa
        said = [i.summary.quoted if i.summary else quotable_text(i.message) for i in span.items]
        quoted = "\n\n".join(filter(None, said)) if verbatim else ""
        pins = [entry for entry in snapshot.pinned if first_id <= entry.id <= last_id]
        kept = [quoted, pinned_text([entry for entry in pins if entry.message.text not in quoted])]

        def summary(gist: str) -> Summary:
            text = "\n\n".join(filter(None, [*kept, f"{_label(span)} {gist}".rstrip()]))
            return Summary(first_id, last_id, text, (), span.kind, gist, quoted)

        key = (first_id, last_id, size)
        gist = self._written.get(key)
        if gist is None and utf8_size(summary("").text) < size:
            gist = await _gist(span, said, verbatim, snapshot, focus, model)
        smaller = gist is not None and utf8_size(summary(gist).text) < size
        self._written[key] = gist if smaller else None
        return summary(gist or "") if smaller else None


async def _gist(
    span: Span, said: list[str], verbatim: bool, snapshot: Snapshot, focus: str, model: Model | None
) -> str:
    earlier = [
        item.summary.gist if verbatim else f"{item.summary.quoted}\n{item.summary.gist}".strip()
        for item in span.items
        if item.summary
    ]
    steps = [
        item
        for item, typed in zip(span.items, said, strict=True)
        if not item.summary and not (verbatim and typed and item.message.role == "user")
    ]
    tokens = sum(item.weight.tokens for item in span.items)
    if model is None:
        room = min(_LONGEST_PARAGRAPH, tokens // 2)
        messages = [item.message for item in steps]
        return await asyncio.to_thread(builtin.paragraph, earlier, messages, room, snapshot.counter)
    texts = [*earlier, *(transcribed(item.first_id, item.message) for item in steps)]
    if not texts:
        return ""
    room = min(_LONGEST_PARAGRAPH, max(_SHORTEST_PARAGRAPH, tokens // 2))
    return await write_paragraph(model, Task("", texts, said, "\n".join(said), focus, room))


def _label(span: Span) -> str:
    return "[Summary of entries {}-{}]".format(*span.ids)
