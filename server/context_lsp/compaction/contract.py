"""What a strategy is given, and what it gives back.

A strategy gives `None` if there is nothing to gain, and raises `RequestFailedError` with
`summaryFailed` or `contextFull`. Its heavy work runs in a thread, so that the gauge stays live.

Every figure here is in the tokens of `Snapshot.counter`, for the whole request. A snapshot never
changes, so that any thread may read it.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from context_lsp.core.settings import EffectiveSettings
from context_lsp.core.view import Edit, Entry, Item
from context_lsp.counting import Counter
from context_lsp.protocol.wire import Json


class Previous(Struct, frozen=True):
    """The newest standing summary of the window strategy, or of an imported log."""

    document: str
    last_id: int
    # The `Proposal.memory` that came with it; `None` for a summary that another agent wrote.
    memory: Json | None


class Snapshot(Struct, frozen=True):
    items: Sequence[Item]
    # Unmasked and in order: each entry after `previous.last_id`, and each one in the view.
    # Where `previous.memory` is `None`, every entry.
    originals: Sequence[Entry]
    pinned: Sequence[Entry]
    previous: Previous | None
    plan: str
    system_text: str
    # The tokens of all that is not history.
    fixed: int
    settings: EffectiveSettings
    counter: Counter
    # The view, and the exact size of the request, if these edits were added.
    view: Callable[[Sequence[Edit]], list[Item]]
    measure: Callable[[Sequence[Edit]], int]
    # Where a part of an entry is written if a mask says `offloaded`.
    output_path: Callable[[int, int], str]


class Goal(Struct, frozen=True):
    target: int
    # At least `target`. Only pins and the latest request may use the room between the two.
    ceiling: int
    focus: str = ""


class Proposal(Struct, frozen=True):
    edits: tuple[Edit, ...]
    title: str
    summarizer: str
    # Bounded state that lets the next compaction update this one without reading the whole log.
    memory: Json | None = None
