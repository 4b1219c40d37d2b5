"""`context/watch`: which conversation a client's gauge shows, and telling it when that changes.

It is the one in the client's folders that was active last, where the user's choice of one counts
as activity, unless that choice is held. To show a log is to follow it in a stored session. Those
are only copies, so the newest few are kept and the rest deleted.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from context_lsp.core.paths import local_path
from context_lsp.protocol.conversations import (
    Active,
    ConversationInfo,
    ConversationsParams,
    ConversationsResult,
    WatchParams,
)
from context_lsp.protocol.errors import RequestFailedError, UserError
from context_lsp.protocol.params import ImportParams
from context_lsp.protocol.results import SessionInfo
from context_lsp.sessions.conversations import Logs, Row, rows_of
from context_lsp.sessions.import_file import import_file
from context_lsp.sessions.registry import Registry

POLL_SECONDS = 0.25
COPIES_PER_FOLDER = 3
MOST_COPIES = 16
# Among thousands of logs or sessions it looks less often, to stay near this share of a core.
_CPU_SHARE = 0.03
_LONGEST_POLL_SECONDS = 3
# A file from a machine whose clock is wrong would otherwise stay the newest.
_CLOCK_SLACK_SECONDS = 60

logger = logging.getLogger(__name__)


class _Choice(NamedTuple):
    key: str = ""
    at: float = 0
    held: bool = False


class Watch:
    def __init__(
        self, registry: Registry, stored: Callable[[], Awaitable[list[SessionInfo]]]
    ) -> None:
        self._registry = registry
        self._stored = stored
        self._logs = Logs()
        self._roots: list[Path] = []
        self._choice = _Choice()
        # Calls are numbered, since one that opens a session can be overtaken by the next.
        self._calls = self._applied = 0
        self._last_call_done = asyncio.Event()
        self._last_call_done.set()
        # Sessions of no folder that this client has shown. It may be the only one that knows them.
        self._adopted: set[str] = set()
        # Logs that could not be read, or whose copy was deleted, as of when they last changed.
        self._passed_over: set[tuple[str | None, float]] = set()
        self._active = Active(held=False)
        self._told: object = None
        self._costs = [0.0]
        self._settled = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def conversations(self, given: ConversationsParams) -> ConversationsResult:
        rows = await self._rows(_folders(given))
        return ConversationsResult(conversations=[row.info for row in rows])

    async def watch(self, given: WatchParams) -> Active:
        roots = _folders(given)
        at = time.time() if given.since is None else given.since / 1000
        call = self._calls = self._calls + 1
        earlier, done = self._last_call_done, asyncio.Event()
        self._last_call_done = done
        try:
            key = await self._key_of(given, roots, earlier)
        finally:
            done.set()
        if call > self._applied:
            self._applied = call
            self.stop()
            self._roots, self._choice = roots, _Choice(key, at, bool(given.hold))
            self._settled.clear()
            self._task = asyncio.ensure_future(self._run())
        await self._settled.wait()
        return self._active

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _key_of(self, given: WatchParams, roots: list[Path], earlier: asyncio.Event) -> str:
        if key := given.session_id or "":
            await self._registry.get(key).refresh()
        elif given.path:
            key = str(_absolute(given.path))
            # Here, so that the user hears why a log that they have just chosen cannot be read.
            rows = await self._rows(roots)
            if given.since is None and not any(key in r.keys and r.info.session_id for r in rows):
                await self._follow(key)
        elif given.hold:
            # It holds what the call before it chose.
            await earlier.wait()
            if self._task:
                await self._settled.wait()
            shown = self._active.conversation
            key = (shown and shown.session_id) or ""
        return key

    async def _run(self) -> None:
        while True:
            delay = min(self._costs) / _CPU_SHARE
            try:
                await self._look()
            except Exception as error:
                is_expected = isinstance(error, UserError)
                logger.warning("Cannot watch the folder: %s", error, exc_info=not is_expected)
                delay = _LONGEST_POLL_SECONDS
            self._settled.set()
            await asyncio.sleep(min(max(POLL_SECONDS, delay), _LONGEST_POLL_SECONDS))

    async def _look(self) -> None:
        for row in self._candidates(await self._rows(self._roots)):
            if info := await self._opened(row):
                if self._choice.key not in row.keys:
                    self._choice = _Choice()
                elif not info.folder:
                    self._adopted.add(self._choice.key)
                try:
                    await self._show(info)
                    return
                except RequestFailedError as error:
                    # If it has just been deleted, the next one is shown.
                    if error.reason != "unknownSession":
                        raise
                    self._passed_over.add(_state_of(row))
        self._choice = _Choice()
        await self._show(None)

    def _candidates(self, rows: list[Row]) -> list[Row]:
        choice, latest = self._choice, time.time() + _CLOCK_SLACK_SECONDS

        def rank(row: Row) -> tuple[bool, float]:
            at = row.active_at if row.active_at < latest else 0
            return (choice.held, max(at, choice.at)) if choice.key in row.keys else (False, at)

        def is_ours(row: Row) -> bool:
            is_here = row.info.here and not row.info.sub_agent
            return is_here or choice.key in row.keys or not self._adopted.isdisjoint(row.keys)

        return sorted(filter(is_ours, rows), key=rank, reverse=True)

    async def _opened(self, row: Row) -> ConversationInfo | None:
        """With a session to draw it from, if it can have one."""
        info, shown, state = row.info, self._active.conversation, _state_of(row)
        if not info.session_id and shown and shown.path == info.path:
            self._passed_over.add(state)
        if state in self._passed_over and not (info.session_id and self._choice.key in row.keys):
            return None
        try:
            session_id = info.session_id or await self._follow(info.path or "", info.folder)
            session = self._registry.get(session_id)
            if not shown or shown.session_id != session.id:
                await session.refresh()
        except UserError as error:
            logger.info("Cannot show %s: %s", state[0], error)
            self._passed_over.add(state)
            return None
        return replace(info, session_id=session.id)

    async def _show(self, info: ConversationInfo | None) -> None:
        # Its figures are told by `didChange`, and its age matters only to the minute.
        brief = info and replace(info, used=None, bytes=None, updated_at=info.updated_at[:16])
        if (news := (brief, self._choice.held)) == self._told and self._settled.is_set():
            return
        left, active = await self._copy_left_for(info), Active(held=False)
        if info and info.session_id:
            session = await self._registry.caught_up(info.session_id)
            active = Active(conversation=info, breakdown=session.breakdown, held=self._choice.held)
        # Nothing is awaited from here on, so that a new choice cannot cut it short.
        self._active = active
        if left:
            self._registry.release(left)
        if news != self._told:
            self._told = news
            self._registry.host.activated(active)

    async def _copy_left_for(self, info: ConversationInfo | None) -> str | None:
        shown = self._active.conversation
        if not shown or not shown.path or shown.session_id == (info and info.session_id):
            return None
        copies = [each.session_id for each in await self._stored() if each.automatic]
        return shown.session_id if shown.session_id in copies else None

    async def _follow(self, path: str, folder: str | None = None) -> str:
        params = ImportParams(path=path, follow=True, folder=folder)
        made = await import_file(self._registry, params, automatic=True)
        with suppress(UserError):
            await self._delete_old_copies()
        return made.session_id

    async def _delete_old_copies(self) -> None:
        copies = [each for each in await self._stored() if each.automatic and each.follows]
        kept = Counter[str | None]()
        for copy in copies:
            if kept[copy.folder] < COPIES_PER_FOLDER and kept.total() < MOST_COPIES:
                kept[copy.folder] += 1
            else:
                await self._registry.delete(copy.session_id)
        if kept.total() < len(copies):
            await self._registry.erase()

    async def _rows(self, roots: list[Path]) -> list[Row]:
        sessions, chosen = await self._stored(), self._choice.key

        def gather() -> list[Row]:
            started = time.thread_time()
            rows = rows_of(roots, sessions, self._logs.of(roots), chosen)
            # The least of the last few is what a look costs when nothing has changed.
            self._costs = [*self._costs[-7:], time.thread_time() - started]
            return rows

        return await asyncio.to_thread(gather)


def _state_of(row: Row) -> tuple[str | None, float]:
    return row.info.path or row.info.session_id, row.active_at


def _folders(given: ConversationsParams) -> list[Path]:
    return [_absolute(root) for root in given.roots]


def _absolute(path: str) -> Path:
    return Path(local_path(path)).expanduser().absolute()
