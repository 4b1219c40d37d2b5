"""Keeping a session in step with the log of an agent that is at work."""

import asyncio
import logging
from pathlib import Path

from msgspec.structs import replace

from context_lsp.agent_logs.files import Follower
from context_lsp.core.transcript import Transcript
from context_lsp.protocol.errors import RequestFailedError, UserError
from context_lsp.protocol.results import Notice
from context_lsp.protocol.setup import Setup
from context_lsp.sessions import importing
from context_lsp.sessions.compactor import Compactor
from context_lsp.sessions.configuring import change_to, find_limits, with_request
from context_lsp.sessions.host import Host

POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


class Tracker:
    def __init__(self, compactor: Compactor, host: Host, follower: Follower | None = None) -> None:
        self._compactor = compactor
        self._session = compactor.session
        self._host = host
        self._path = Path(self._session.state.config.follows or "")
        self._follower = follower or Follower(self._path, None, growing=True)
        self._checksums: dict[int, tuple[importing.Step, int]] = {}
        self._task = asyncio.ensure_future(self._track())

    def stop(self) -> None:
        self._task.cancel()

    async def catch_up(self) -> None:
        session = self._session
        async with session.lock:
            session.refresh()
            revision = session.state.revision
            try:
                if transcript := await asyncio.to_thread(self._follower.poll):
                    await self._mirror(transcript)
            except RequestFailedError as error:
                if error.reason not in ("unreadableFile", "tooLarge"):
                    raise
                self._warn(Notice(code=error.reason, message=str(error)))
            if session.state.revision != revision:
                self._compactor.announce()

    async def _track(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.catch_up()
            except UserError as error:
                if isinstance(error, RequestFailedError) and error.reason == "unknownSession":
                    return
                logger.warning("Cannot follow %s: %s", self._path, error)
                self._follower = Follower(self._path, None, growing=True)
                await asyncio.sleep(10 * POLL_SECONDS)

    async def _mirror(self, transcript: Transcript) -> None:
        session = self._session
        old = session.state.config
        given = Setup(model=old.chosen_model, window=old.chosen_window)
        setup = importing.setup_for(transcript, given)
        limits = await find_limits(old, setup, self._host.secret, assume=True)
        limits = importing.large_enough({"window": old.window} | limits, transcript, given)
        request, steps = importing.split(transcript, self._path)
        sums = await asyncio.to_thread(importing.checksums, steps, self._checksums)
        with session.writing():
            old = session.state.config
            new = replace(old, **limits, format=transcript.format, tools=())
            new = replace(new, title=old.title or transcript.title or "")
            new = replace(with_request(new, request), notices=tuple(transcript.warnings))
            if change := change_to(old, new):
                session.record(change)
            importing.mirror(session, transcript, steps, sums)

    def _warn(self, notice: Notice) -> None:
        session = self._session
        if notice not in session.state.config.notices:
            with session.writing():
                config = session.state.config
                if change := change_to(config, replace(config, notices=(notice,))):
                    session.record(change)
