"""What one compaction hands to the next, so that it can update the summary without the whole log.

It is stored with the checkpoint, and holds more than the document shows: what a tight target
squeezed out of one summary comes back in the next.
"""

from collections.abc import Sequence

from msgspec import Struct, convert, field, to_builtins

from context_lsp.analysis.words import is_summary, quotable_text
from context_lsp.compaction.contract import Previous
from context_lsp.compaction.ledger import Ledger
from context_lsp.compaction.quotes import Quote, distinct, fit_quotes, written
from context_lsp.core.view import Entry
from context_lsp.counting import Counter
from context_lsp.protocol.wire import Json
from context_lsp.summarizers.sections import Sections

_FEWEST_QUOTED_TOKENS = 16_000


class Memory(Struct):
    last_id: int = 0
    quotes: list[Quote] = []
    ledger: Ledger = field(default_factory=Ledger)
    sections: Sections = field(default_factory=Sections)
    # Lines that the user wrote into a summary.
    notes: list[str] = []
    pins: list[int] = []

    @classmethod
    def of(cls, previous: Previous | None) -> "Memory":
        if previous is None:
            return cls()
        if previous.memory is None:
            return cls(sections=_inherited(previous.document))
        return convert(previous.memory, cls)

    def after(self, entries: Sequence[Entry]) -> "Memory":
        """This memory, with all that code keeps from the next `entries`."""
        ledger = self.ledger.copy()
        ledger.read(entries)
        sections = self.sections
        for entry in entries:
            if entry.message.role in ("user", "system") and is_summary(entry.message.prose):
                sections = _inherited(entry.message.prose)
        last_id = entries[-1].id if entries else self.last_id
        return Memory(last_id, self.quotes_after(entries), ledger, sections, self.notes, self.pins)

    def quotes_after(self, entries: Sequence[Entry]) -> list[Quote]:
        quotes = list(self.quotes)
        for index, entry in enumerate(entries):
            answered = index + 1 < len(entries) and entries[index + 1].message.role == "assistant"
            if text := quotable_text(entry.message, opening=answered and not quotes):
                quotes.append(Quote(entry.id, text))
        return distinct(quotes)

    def stored(self, quoted_tokens: int, counter: Counter) -> Json:
        quotes = fit_quotes(self.quotes, max(_FEWEST_QUOTED_TOKENS, quoted_tokens), counter)
        bounded = Memory(
            self.last_id, quotes, self.ledger.bounded(), self.sections, self.notes, self.pins
        )
        stored: Json = to_builtins(bounded)
        return stored


def edited_memory(stored: Json, offered: str, edited: str) -> Json:
    """Carry the user's edit of a summary into later ones: what they added and removed."""
    memory = convert(stored, Memory)
    # An editor may wrap the lines anew, which changes nothing.
    before, after = _unwrapped(offered), _unwrapped(edited)
    cut = [
        q for q in memory.quotes if (words := _unwrapped(q.text)) in before and words not in after
    ]
    memory.quotes = [quote for quote in memory.quotes if quote not in cut]
    # What is left of a shortened quote or line has no other home, so it counts as added.
    for quote in cut:
        offered = offered.replace(written(quote), "")
    whole_lines = [line for line in offered.splitlines() if _unwrapped(line) in after]
    untouched = _unwrapped("\n".join(whole_lines))
    added, others = [], []
    for line in filter(str.strip, edited.splitlines()):
        words = _unwrapped(line)
        if line not in whole_lines and after.count(words) > untouched.count(words):
            added.append(line)
        else:
            others.append(line)
    left = _unwrapped("\n".join(others))
    memory.notes = [line for line in memory.notes if _unwrapped(line) in left] + added
    memory.sections.lines = {
        heading: [line for line in lines if _unwrapped(line) in left]
        for heading, lines in memory.sections.lines.items()
    }
    result: Json = to_builtins(memory)
    return result


def _unwrapped(text: str) -> str:
    return f" {' '.join(text.split())} "


def _inherited(document: str) -> Sections:
    """A summary that we have only as text, such as another agent's."""
    lines = [line.lstrip("# ") for line in document.splitlines()[1:] or [document] if line.strip()]
    return Sections(lines={"Context": lines})
