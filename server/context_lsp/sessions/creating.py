"""New sessions: from a `Setup`, from a request body, or from a file."""

import asyncio
import os
from pathlib import Path

from msgspec.structs import replace

from context_lsp import formats
from context_lsp.core.stored_setup import StoredSetup
from context_lsp.counting import counter_for
from context_lsp.protocol.params import ImportParams
from context_lsp.protocol.setup import Setup
from context_lsp.protocol.wire import Json
from context_lsp.sessions import importing
from context_lsp.sessions.compactor import Compactor
from context_lsp.sessions.configuring import change_to, configured, find_limits, with_request
from context_lsp.sessions.gauge import fixed_tokens
from context_lsp.sessions.host import Host
from context_lsp.sessions.intake import Intake, read_arrivals
from context_lsp.sessions.registry import Registry
from context_lsp.sessions.session import Session


async def create(
    registry: Registry,
    host: Host,
    setup: Setup,
    body: Json | None,
    parent_id: str | None = None,
    offload: bool = True,
) -> Compactor:
    format = setup.format or "openai-chat"
    request = formats.split_body(format, body or {})
    key = formats.history_key(format)
    listed = (body or {}).get(key)
    first = len(listed) - len(request.history) if isinstance(listed, list) else 0
    arrivals = read_arrivals(format, request.history, f"body.{key}", first)
    limits = await find_limits(StoredSetup(), setup, host.secret)
    config = configured(StoredSetup(parent_id=parent_id), setup, limits, registry.defaults)
    config = with_request(config, request)
    await _load_vocabulary(config)

    def fill(session: Session) -> None:
        _configure(session, config)
        if arrivals:
            room = session.frame.budget.block_at - fixed_tokens(session) if offload else None
            Intake(session.frame, session.folder, room).batch_now(arrivals, 1).record(session)
        session.settle()

    return registry.create(fill)


async def import_file(
    registry: Registry, host: Host, params: ImportParams
) -> tuple[Compactor, str]:
    from context_lsp.agent_logs.files import Follower

    path = Path(os.path.expanduser(params.path)).absolute()  # noqa: PTH111
    follower = Follower(path, params.format, growing=bool(params.follow))
    transcript = await asyncio.to_thread(follower.read)
    request, steps = await asyncio.to_thread(importing.split, transcript, path)
    setup = importing.setup_for(transcript, params)
    limits = await find_limits(StoredSetup(), setup, host.secret, assume=True)
    limits = importing.large_enough(limits, transcript, params)
    config = with_request(configured(StoredSetup(), setup, limits, registry.defaults), request)
    config = replace(config, notices=tuple(transcript.warnings))
    sums = None
    if params.follow:
        config = replace(
            config, follows=str(path), chosen_model=params.model, chosen_window=params.window
        )
        sums = await asyncio.to_thread(importing.checksums, steps, {})
    await _load_vocabulary(config)

    def fill(session: Session) -> None:
        _configure(session, config)
        importing.mirror(session, transcript, steps, sums)

    compactor = registry.create(fill)
    if params.follow:
        registry.track(compactor, follower)
    return compactor, transcript.source


def _configure(session: Session, config: StoredSetup) -> None:
    if change := change_to(StoredSetup(), config):
        session.record(change)


async def _load_vocabulary(config: StoredSetup) -> None:
    counter = counter_for(config.model, config.format)
    if not counter.is_ready:
        await asyncio.to_thread(counter.text, " ")
