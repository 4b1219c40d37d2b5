"""The document that stands in for the compacted messages."""

from collections.abc import Sequence

from msgspec import Struct

from context_lsp.analysis.names import names_in
from context_lsp.analysis.words import SUMMARY_OPENING
from context_lsp.compaction.ledger import Ledger
from context_lsp.compaction.quotes import Quote, fit_quotes, written
from context_lsp.core.view import Entry
from context_lsp.counting import Counter
from context_lsp.summarizers.sections import Sections

OPENING = (
    f"{SUMMARY_OPENING} into this record. It is no new request. "
    "[n] is an entry that recall can read in full.]"
)
# The opening and the headings.
FRAME_TOKENS = 60


class Shares(Struct):
    """The most tokens that each part may take, in their order of claim."""

    plan: int = 0
    words: int = 0
    ledger: int = 0
    sections: int = 0

    @property
    def total(self) -> int:
        return self.plan + self.words + self.ledger + self.sections

    def give_up(self, tokens: int) -> None:
        for name in reversed(self.__struct_fields__):
            given = min(tokens, getattr(self, name))
            setattr(self, name, getattr(self, name) - given)
            tokens -= given


class Contents(Struct):
    pins: Sequence[Entry]
    notes: Sequence[str]
    plan: str
    quotes: Sequence[Quote]
    sections: Sections
    ledger: Ledger
    # The names that the tail shows, and that the ledger need not.
    shown: set[str]
    focus: str


def pinned_text(pins: Sequence[Entry]) -> str:
    return "\n".join(f"[{entry.id}] {entry.message.role}: {entry.message.text}" for entry in pins)


def write_document(contents: Contents, shares: Shares, counter: Counter) -> str:
    quotes = fit_quotes(contents.quotes, shares.words, counter)
    plan = contents.plan
    if counter.text(plan) > shares.plan:
        plan = counter.clip(plan, shares.plan - 3).rpartition("\n")[0]
        plan = plan and f"{plan}\n[…]"
    parts = [
        OPENING,
        contents.sections.fitted(shares.sections, counter).write(),
        _titled("The user's messages, word for word", "\n".join(map(written, quotes))),
        _titled("The user's notes", "\n".join(contents.notes)),
        _titled("Pinned", pinned_text(contents.pins)),
        _titled("Plan", plan),
    ]
    shown = contents.shown | set(names_in("\n".join(parts)))
    ledger = contents.ledger.write(shares.ledger, shown, contents.focus, counter)
    return "\n\n".join(filter(None, [*parts, _titled("Ledger", ledger)]))


def _titled(title: str, text: str) -> str:
    return f"## {title}\n{text}" if text else ""
