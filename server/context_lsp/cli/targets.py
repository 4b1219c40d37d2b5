"""The conversation that a command reads: a stored session, a file, or this folder's newest."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from context_lsp.cli.running import is_session, params_of, service
from context_lsp.cli.terminal import console, plain
from context_lsp.protocol import params
from context_lsp.protocol.conversations import ConversationsParams
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.sessions.service import Service, default_home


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


def means_session(target: str | None) -> bool:
    """A bare word that names no file was meant as a session's id, and is reported as that."""
    return bool(target and re.fullmatch(r"[\w-]+", target) and not os.path.lexists(target))


async def newest() -> str:
    """This folder's newest conversation, logged or proxied, which is named on stderr."""
    here = str(Path.cwd())
    # Looking makes no store where there is none.
    with service(default_home().exists()) as sessions:
        listed = await sessions.watch.conversations(ConversationsParams(roots=[here]))
    for found in listed.conversations:
        if found.here and not found.sub_agent and (target := found.path or found.session_id):
            title = f"{found.agent}: {found.title}" if found.agent else found.title
            console(stderr=True).print(plain(f"{title}\n{target}\n", "dim"))
            return target
    raise RequestFailedError(
        "unreadableFile", f"No agent has saved a session for {here}. Give a file or a session id."
    )
