"""One session: its state, kept in step with the log that other processes may also write."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from context_lsp import formats
from context_lsp.core.calibration import Scale
from context_lsp.core.events import Event, Settled
from context_lsp.core.request import Rendering
from context_lsp.core.settings import overlay, resolve
from context_lsp.core.state import State
from context_lsp.core.view import Entry, Item
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.wire import Json
from context_lsp.sessions.frame import Frame
from context_lsp.sessions.viewer import Sight, Viewer
from context_lsp.store.database import Database
from context_lsp.store.folder import Folder

_BATCH = 200


class Reading(NamedTuple):
    """The gauge: our own count, and the scale that makes it the provider's."""

    settled: Settled
    estimate: int
    scale: Scale
    # Whether the provider has counted this very body, or a start of it.
    anchored: bool

    @property
    def used(self) -> int:
        return self.scale.up(self.estimate)


class Session:
    def __init__(
        self, database: Database, number: int, session_id: str, folder: Folder, defaults: Json
    ) -> None:
        self.database = database
        self.number = number
        self.id = session_id
        self.folder = folder
        self.state = State()
        # Requests take effect in the order in which they came.
        self.lock = asyncio.Lock()
        self._defaults = defaults
        self._overrides: Json = {}
        self._frame: Frame | None = None
        self._viewer: Viewer | None = None
        self._epoch: tuple[tuple[int, Frame], int] | None = None

    def set_defaults(self, defaults: Json) -> None:
        self._defaults, self._frame = defaults, None

    def override(self, settings: Json) -> None:
        """For this process alone."""
        self._overrides, self._frame = settings, None

    def refresh(self) -> None:
        events = self.database.events_after(self.number, self.state.seq)
        if events is None:
            raise unknown_session(self.id)
        for event in events:
            self.state.apply(event)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Within it, `record` events. Nothing in it may await."""
        start = None
        try:
            with self.database.transaction():
                self.refresh()
                start = self.state.seq
                yield
                if self.state.seq != start:
                    self.database.set_head(self.number, self.state.seq, self._listing())
        except BaseException:
            if start is not None and self.state.seq != start:
                # The next refresh reads the log as it really is.
                self.state, self._viewer, self._epoch = State(), None, None
            raise

    @contextmanager
    def creating(self) -> Iterator[None]:
        """`writing`, for a session that is not in the store yet."""
        with self.database.transaction():
            self.number = self.database.add_session(self.id)
            yield
            self.database.set_head(self.number, self.state.seq, self._listing())

    def record(self, event: Event) -> None:
        self.database.add_event(self.number, self.state.seq + 1, event)
        self.state.apply(event)

    def check_writable(self) -> None:
        if self.state.config.follows:
            raise RequestFailedError(
                "readOnly", "This session follows another agent's log. Fork it to go on from it."
            )

    @property
    def frame(self) -> Frame:
        config = self.state.config
        if self._frame is None or self._frame.config is not config:
            settings = overlay(config.settings, self._overrides)
            self._frame = Frame(config, resolve(self._defaults, settings, os.environ))
        return self._frame

    @property
    def epoch(self) -> int:
        """A checksum of all that can change a body other than by making it longer."""
        state, frame = self.state, self.frame
        if self._epoch is None or self._epoch[0] != (state.disturbed, frame):
            unmasked = sorted(pin for pin in state.pins if pin in state.masks)
            role = frame.policy.summary_role if state.standing else ""
            facts = state.config.stamp, state.standing, unmasked, role, frame.policy.recall_tool
            self._epoch = (state.disturbed, frame), crc32(repr(facts).encode())
        return self._epoch[1]

    @property
    def viewer(self) -> Viewer:
        counter = self.frame.counter
        if self._viewer is None or self._viewer.counter.key != counter.key:
            self._viewer = Viewer(counter)
        return self._viewer

    @property
    def sight(self) -> Sight:
        state, frame = self.state, self.frame
        return Sight(
            state.slots,
            state.masks,
            state.pins,
            self.epoch,
            frame.policy.summary_role,
            state.epochs,
            state.offloads,
            state.weights.get(frame.counter.key, {}),
        )

    def entries(self, ids: Sequence[int]) -> Iterator[Entry]:
        for start in range(0, len(ids), _BATCH):
            for entry_id, format, raw in self.database.entries(
                self.number, ids[start : start + _BATCH]
            ):
                yield Entry(entry_id, format, raw, formats.parse_message(format, raw))

    async def load(self, ids: Sequence[int]) -> list[Entry]:
        """`entries`, with pauses in which other sessions' requests are answered."""
        loaded = []
        for entry in self.entries(ids):
            loaded.append(entry)
            if len(loaded) % _BATCH == 0:
                await asyncio.sleep(0)
        return loaded

    def items(self) -> list[Item]:
        return self.viewer.items(self.sight, self.entries)

    def body(self) -> Json:
        return self.frame.render(self.items()).body

    def settle(self) -> Rendering:
        """Count the request exactly, and record that if it is news. Call it while `writing`."""
        rendering, settled = self._count()
        last = self.state.settled
        foreseen = (
            last is not None
            and self.state.is_settled_in_log
            and (last.counter, last.epoch, last.fixed)
            == (settled.counter, settled.epoch, settled.fixed)
            and self._estimate() == settled.fixed + settled.messages
        )
        if not foreseen:
            self.record(settled)
        return rendering

    def reading(self) -> Reading:
        state, frame = self.state, self.frame
        settled = state.settled
        if settled is None or (settled.counter, settled.epoch) != (frame.counter.key, self.epoch):
            _, settled = self._count()
            state.settle(settled, in_log=False)
        calibration = state.calibration
        anchored = (
            calibration is not None
            and calibration.report.epoch == settled.epoch
            and (not calibration.report.last_id or state.has(calibration.report.last_id))
        )
        scale = Scale.of(calibration, anchored, frame.config.window)
        return Reading(settled, self._estimate(), scale, anchored)

    @property
    def scale_after_change(self) -> Scale:
        return Scale.of(self.state.calibration, False, self.state.config.window)

    def _estimate(self) -> int:
        state = self.state
        assert state.settled is not None
        opening = self.frame.counter.opening if state.unsettled else 0
        return state.settled.fixed + (state.settled.messages or opening) + state.unsettled

    def _count(self) -> tuple[Rendering, Settled]:
        sight = self.sight
        items = self.viewer.items(sight, self.entries)
        rendering = self.frame.render(items)
        weights = {
            item.entry_id: item.weight
            for item in items
            if item.entry_id
            and item.entry_id not in sight.weights
            and sight.is_as_appended(item.entry_id)
        }
        return rendering, replace(self.frame.count(rendering, sight.epoch), weights=weights)

    def _listing(self) -> Json:
        config = self.state.config
        return {
            "title": self.state.title,
            "model": config.model,
            "parentId": config.parent_id,
            "updatedAt": now(),
            "used": self.reading().used,
            "window": config.window,
            "readOnly": config.follows is not None,
            "follows": config.follows,
        }


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unknown_session(session_id: str) -> RequestFailedError:
    return RequestFailedError(
        "unknownSession",
        f"There is no session {session_id[:80]!r}. List the sessions, or create one.",
    )
