"""The events of a session's log. They are stored, so a field may be added but never changed.

An event holds no message, only what the gauge needs, so that a long session opens quickly.
"""

from msgspec import Struct

from context_lsp.core.calibration import Calibration
from context_lsp.core.message import Weight
from context_lsp.core.view import Edit, Mask
from context_lsp.protocol.results import Trigger
from context_lsp.protocol.wire import Json


class _Event(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    pass


class Configured(_Event, frozen=True):
    """New values for some fields of `StoredSetup`."""

    changes: Json


class Appended(_Event, frozen=True):
    ids: list[int]
    # As each is shown, that is with `offloads` applied, by the counter with this key.
    weights: list[Weight]
    counter: str
    # The epoch of the body that these messages answer.
    epoch: int
    offloads: tuple[Mask, ...] = ()
    key: str | None = None
    digest: str = ""
    # The bytes of pictures and other files inside them.
    media_bytes: int = 0
    # From the first thing that the user typed, for a session that is given no title.
    title: str = ""


class Settled(_Event, frozen=True):
    """An exact count of the whole request. The gauge is this, plus the weights appended since."""

    counter: str
    epoch: int
    system_prompt: int
    instructions: int
    system_tools: int
    mcp_tools: int
    messages: int
    media_bytes: int = 0
    # Those of entries that this counter had not met.
    weights: dict[int, Weight] = {}

    @property
    def fixed(self) -> int:
        return self.system_prompt + self.instructions + self.system_tools + self.mcp_tools


class Prepared(_Event, frozen=True):
    """A body was handed out. Bodies of one epoch differ only in how far they reach."""

    model: str
    epoch: int
    last_id: int
    estimate: int


class Calibrated(_Event, frozen=True):
    calibration: Calibration | None


class Pinned(_Event, frozen=True):
    id: int
    pinned: bool


class Compacted(_Event, frozen=True):
    number: int
    title: str
    trigger: Trigger
    summarizer: str
    edits: tuple[Edit, ...]
    tokens_before: int
    tokens_after: int
    created_at: str
    # The newest entry when it landed.
    last_id: int


class Undone(_Event, frozen=True):
    number: int


class Rewound(_Event, frozen=True):
    to_id: int


class Followed(_Event, frozen=True):
    """The steps of a followed log: the first `kept` of those known, then `added`."""

    kept: int
    # For each, a checksum, and the entry that it became or 0 for a compaction.
    added: list[tuple[int, int]]


Event = (
    Configured
    | Appended
    | Settled
    | Prepared
    | Calibrated
    | Pinned
    | Compacted
    | Undone
    | Rewound
    | Followed
)
