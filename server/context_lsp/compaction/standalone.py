"""The record without a session, for an agent that keeps its own history."""

from collections.abc import Sequence

from context_lsp.analysis.words import is_our_summary, typed_text
from context_lsp.compaction.document import WORDS_SHARE, Document, opening
from context_lsp.compaction.memory import Memory
from context_lsp.core.message import Message
from context_lsp.core.view import Entry
from context_lsp.counting import Counter
from context_lsp.formats import legal_cuts


def write_record(
    entries: Sequence[Entry],
    room: int,
    counter: Counter,
    recall: str = "",
    following: Sequence[Message] = (),
    focus: str = "",
) -> str:
    """The document for `entries`, in at most `room` tokens, unless its opening alone is longer."""
    first_reply = next((e.id for e in entries if e.message.role == "assistant"), None)
    # A document of ours that comes after the entries that it covers would only repeat them.
    entries = [
        entry
        for entry in entries
        if first_reply is None or entry.id < first_reply or not is_our_summary(entry.message.prose)
    ]
    memory = Memory().after(entries, following)
    document = Document(memory, counter, tail=following, recall=recall, focus=focus)
    left = room - counter.text(opening(recall))
    while True:
        text = document.write(left, int(left * WORDS_SHARE))
        if (excess := counter.text(text) - room) <= 0 or left <= 0:
            return text
        left -= excess + 2


def recent_turns(
    messages: Sequence[Message], room: int, counter: Counter, keep_turns: int = 5
) -> int:
    """Where the most whole turns start that fit in `room`; if none does, the most whole steps."""
    cuts = set(legal_cuts(messages))
    turns: list[int] = []
    step = len(messages)
    for index in reversed(range(len(messages))):
        room -= sum(counter.weigh(messages[index]))
        if room < 0 or len(turns) >= keep_turns:
            break
        if index in cuts:
            step = index
            turns += (
                [index] if messages[index].role == "user" and typed_text(messages[index]) else []
            )
    return turns[-1] if turns else step
