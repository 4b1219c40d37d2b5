"""Which conversation a tool call is about, and having it open."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from context_lsp.agent_logs.glance import describe
from context_lsp.core.paths import agent_home
from context_lsp.protocol import params
from context_lsp.protocol.conversations import ConversationInfo, ConversationsParams
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.sessions.host import Host
from context_lsp.sessions.service import Service, default_home


class Opened(NamedTuple):
    service: Service
    session_id: str
    # The line that names it in an answer.
    heading: str


class Conversations:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Logs are read into memory, so that asking about one leaves no copy in the store.
        self._logs = Service(Host(), None)
        self._read: tuple[str, str] | None = None
        self._lock = asyncio.Lock()

    def close(self) -> None:
        self._logs.close()

    @asynccontextmanager
    async def opened(self, asked: str, caller: str | None) -> AsyncIterator[Opened]:
        """The one that is `asked` for, or else the caller's own, or else the folder's newest."""
        home = default_home()
        async with self._lock:
            with closing(Service(Host(), home if home.exists() else None)) as store:
                roots = ConversationsParams(roots=[str(self._folder)])
                listed = (await store.watch.conversations(roots)).conversations
                named = _named(asked or caller, listed)
                if asked and not named:
                    message = f"There is no session {asked!r}. Leave `session` out for your own."
                    raise RequestFailedError("unknownSession", message)
                found = named or self._newest(listed)
                heading = _heading(found) + ("" if named else ", the newest in this folder")
                if not found.path:
                    yield Opened(store, found.session_id or "", heading)
                    return
            session_id = await self._read_log(found.path)
            try:
                yield Opened(self._logs, session_id, heading)
            finally:
                # It is not followed between calls. The next one catches up first, and so is exact.
                await self._logs.close_session(params.CloseParams(session_id=session_id))

    async def _read_log(self, path: str) -> str:
        if self._read and self._read[0] != path:
            await self._logs.delete(params.DeleteParams(session_id=self._read[1]))
            self._read = None
        if not self._read:
            made = await self._logs.import_file(params.ImportParams(path=path, follow=True))
            self._read = path, made.session_id
        return self._read[1]

    def _newest(self, listed: list[ConversationInfo]) -> ConversationInfo:
        for each in listed:
            if each.here and not each.sub_agent:
                return each
        message = f"No agent has saved a session for {self._folder}."
        raise RequestFailedError("unknownSession", message)


def _named(name: str | None, listed: list[ConversationInfo]) -> ConversationInfo | None:
    """By our id or the agent's. An agent may have left its folder, or be another's sub-agent."""
    if not name or not re.fullmatch(r"[\w-]{1,100}", name):
        return None
    for each in listed:
        # An imported copy or a fork has the agent's id too, but the agent does not add to it.
        if name == each.session_id or (name == each.conversation and each.synced):
            return each
    # A log's name is surer than the id in it, which may have been copied from an earlier session.
    for agent, logs in (
        (
            "Claude Code",
            agent_home("CLAUDE_CONFIG_DIR", ".claude").glob(f"projects/*/{name}.jsonl"),
        ),
        ("Codex", agent_home("CODEX_HOME", ".codex").glob(f"sessions/*/*/*/*-{name}.jsonl")),
    ):
        for log in logs:
            return ConversationInfo(
                path=str(log),
                conversation=name,
                agent_name=agent,
                title=describe(log).title,
                here=False,
                updated_at="",
            )
    return next((each for each in listed if each.path and each.conversation == name), None)


def _heading(found: ConversationInfo) -> str:
    name = found.conversation or found.session_id or Path(found.path or "").stem
    about = ", ".join(filter(None, [found.agent_name, found.title and f'"{found.title}"']))
    return f"Session {name}{f' ({about})' * bool(about)}"
