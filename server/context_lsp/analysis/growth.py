"""How a request grew, turn by turn."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from context_lsp.analysis.calls import one_line
from context_lsp.analysis.words import typed_text
from context_lsp.core.events import Compacted, Used
from context_lsp.core.message import Message, Weight
from context_lsp.protocol.explain import Turn


class Outline(NamedTuple):
    """All that is kept of an entry, since most of a long history is no longer in the request."""

    id: int
    tokens: int
    is_reply: bool
    # The start of what the user typed.
    typed: str
    tools: tuple[str, ...]

    @classmethod
    def of(cls, entry_id: int, message: Message, weight: Weight) -> "Outline":
        typed = one_line(typed_text(message), 100) if message.role == "user" else ""
        tools = tuple(call.name for call in message.calls)
        return cls(entry_id, sum(weight), message.role == "assistant", typed, tools)


def turns_of(
    entries: Iterable[Outline],
    calls: Sequence[Used],
    checkpoints: Sequence[Compacted],
    slope: float,
    start: int,
    end: int,
) -> list[Turn]:
    """The size goes from `start` to `end` by each entry's tokens, and by the provider's reports."""
    reported = {call.last_id: call.usage.input for call in calls}
    landed = {checkpoint.last_id: checkpoint for checkpoint in checkpoints}
    turns: list[Turn] = []
    size, answered, said, restating = start, False, set[str](), False
    # An agent's own figure after its compaction may leave out its prompt and tools.
    unsure: list[Turn] = []
    for entry in entries:
        # An agent that compacts says again what it keeps, up to its next call.
        restating = restating and entry.id not in reported
        opens = bool(entry.typed) and not (restating and entry.typed in said)
        if not turns or (opens and answered):
            turns.append(Turn(first_id=entry.id, tokens=size, label=entry.typed))
            answered = False
        turn = turns[-1]
        if opens and not turn.label:
            turn.first_id, turn.label = entry.id, entry.typed
        said.add(entry.typed)
        answered, restating = answered or entry.is_reply, restating and not opens
        size += int(entry.tokens * slope)
        if report := reported.get(entry.id):
            for each in unsure:
                each.tokens = max(0, each.tokens + report - size)
            size, unsure = report, []
        if checkpoint := landed.get(entry.id):
            turn.compacted, turn.peak = True, max(turn.peak or 0, checkpoint.tokens_before)
            size, restating = checkpoint.tokens_after, checkpoint.by_agent
            unsure = [turn] if checkpoint.by_agent else []
        turn.tokens = size
    if turns:
        turns[-1].tokens = end
    return turns
