"""The sessions of one store: opening, creating and deleting them."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from context_lsp.protocol.wire import Json
from context_lsp.sessions.compactor import Compactor
from context_lsp.sessions.host import Host
from context_lsp.sessions.session import Session, unknown_session
from context_lsp.store.database import Database
from context_lsp.store.folder import Folder

if TYPE_CHECKING:
    from context_lsp.agent_logs.files import Follower
    from context_lsp.sessions.following import Tracker


class Registry:
    def __init__(self, host: Host, home: Path | None, defaults: Json) -> None:
        self.database = Database(home)
        self.defaults = defaults
        self._host = host
        self._home = home
        self._open: dict[str, Compactor] = {}
        self._trackers: dict[str, Tracker] = {}

    def set_defaults(self, defaults: Json) -> list[Compactor]:
        self.defaults = defaults
        for compactor in self._open.values():
            compactor.session.set_defaults(defaults)
        return list(self._open.values())

    async def open(self, session_id: str) -> Compactor:
        """The session as the log has it now. It awaits only to take up following a file again."""
        compactor = self._open.get(session_id)
        if compactor is None:
            number = self.database.find_session(session_id)
            if number is None:
                raise unknown_session(session_id)
            compactor = Compactor(self._session(number, session_id), self._host)
        compactor.session.refresh()
        self._open[session_id] = compactor
        if compactor.session.state.config.follows and session_id not in self._trackers:
            await self.track(compactor).catch_up()
        return compactor

    def create(self, fill: Callable[[Session], None]) -> Compactor:
        """`fill` records the first events. If it fails, nothing is left."""
        # Digits cost the same number of tokens in every id, and so does a path that holds one.
        session_id = f"s{secrets.randbelow(10**12):012}"
        session = self._session(0, session_id)
        try:
            with session.creating():
                fill(session)
        except BaseException:
            session.folder.delete()
            raise
        compactor = self._open[session_id] = Compactor(session, self._host)
        return compactor

    def track(self, compactor: Compactor, follower: "Follower | None" = None) -> "Tracker":
        from context_lsp.sessions.following import Tracker

        tracker = self._trackers[compactor.session.id] = Tracker(compactor, self._host, follower)
        return tracker

    async def delete(self, session_id: str) -> None:
        """It reads no event, so that a damaged session can be deleted too."""
        number = self.database.find_session(session_id)
        if number is None:
            raise unknown_session(session_id)
        compactor = self._open.get(session_id)
        session = compactor.session if compactor else self._session(number, session_id)
        async with session.lock:
            self.database.delete_session(number)
            self._forget(session_id)
            session.folder.delete()

    def close(self) -> None:
        for session_id in list(self._open):
            self._forget(session_id)
        self.database.close()

    def _forget(self, session_id: str) -> None:
        if compactor := self._open.pop(session_id, None):
            compactor.stop()
        if tracker := self._trackers.pop(session_id, None):
            tracker.stop()

    def _session(self, number: int, session_id: str) -> Session:
        folder = Folder(self._home, session_id)
        return Session(self.database, number, session_id, folder, self.defaults)
