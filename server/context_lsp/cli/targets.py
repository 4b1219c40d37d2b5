"""The conversation that a command reads: a stored session, a file, or this folder's newest."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from context_lsp.cli.running import is_session, params_of, service
from context_lsp.cli.terminal import console, plain
from context_lsp.protocol import params
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.sessions import workspace
from context_lsp.sessions.service import Service


@asynccontextmanager
async def opened(
    target: str | None, stored: bool = False, **options: object
) -> AsyncIterator[tuple[Service, str]]:
    """The service that has it, and its id there. A file is read into memory, and never stored.

    With `stored`, the target is a session's id however it looks. `options` are `context/import`'s.
    """
    target = target or await newest()
    stored = stored or is_session(target)
    with service(stored) as sessions:
        if not stored:
            wanted = params_of(params.ImportParams, path=target, **options)
            target = (await sessions.import_file(wanted)).session_id
        yield sessions, target


async def newest() -> str:
    """This folder's newest conversation, which is named on stderr."""
    here = str(Path.cwd())
    found = (await workspace.agent_sessions(params.AgentSessionsParams(root=here))).sessions
    if not found:
        raise RequestFailedError(
            "unreadableFile",
            f"No agent has saved a session for {here}. Give a file or a session id.",
        )
    console(stderr=True).print(
        plain(f"{found[0].source}: {found[0].title}\n{found[0].path}\n", "dim")
    )
    return found[0].path
