"""`context-lsp show`."""

import asyncio
from contextlib import nullcontext, suppress
from pathlib import Path

import click
from rich.live import Live

from context_lsp.cli.running import command, is_session, params_of, service
from context_lsp.cli.terminal import console, plain, print_json
from context_lsp.cli.usage import draw_usage
from context_lsp.protocol import params
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.results import Breakdown
from context_lsp.sessions import workspace
from context_lsp.sessions.service import Service

_WATCH_SECONDS = 0.2


@click.command()
@click.argument("target", required=False)
@click.option("--model", help="Count as this model does, instead of the file's own.")
@click.option("--window", type=click.IntRange(1), help="The model's window, in tokens.")
@click.option("--detail", is_flag=True, help="List the heaviest items of each category.")
@click.option("--watch", is_flag=True, help="Stay, and draw again whenever it changes.")
@command
async def show(
    target: str | None,
    model: str | None,
    window: int | None,
    detail: bool,
    watch: bool,
    as_json: bool,
) -> None:
    """Show what fills a context window.

    TARGET is a request body, a list of messages, an agent's log, or a session id. Without it,
    this folder's newest agent session is shown. Nothing is stored.
    """
    target = target or await _newest_agent_session()
    stored = is_session(target)
    with service(stored) as sessions:
        if stored and (model or window):
            asked = params_of(params.UpdateParams, sessionId=target, model=model, window=window)
            _print(await sessions.measure_session(asked, detail), as_json)
            return
        if not stored:
            wanted = params_of(
                params.ImportParams, path=target, model=model, window=window, follow=watch
            )
            target = (await sessions.import_file(wanted)).session_id
        query = params.BreakdownParams(session_id=target, detail=detail)
        if not watch:
            _print(await sessions.breakdown(query), as_json)
            return
        # Ctrl-C is how a watch ends.
        with suppress(asyncio.CancelledError):
            await _watch(sessions, query, as_json)


def _print(breakdown: Breakdown, as_json: bool) -> None:
    if as_json:
        print_json(breakdown)
    else:
        console().print(draw_usage(breakdown))


async def _watch(sessions: Service, query: params.BreakdownParams, as_json: bool) -> None:
    output, revision = console(), None
    live = Live(console=output, auto_refresh=False) if output.is_terminal and not as_json else None
    with live or nullcontext():
        while True:
            now = await sessions.breakdown(params.BreakdownParams(session_id=query.session_id))
            if now.revision != revision:
                revision, now = now.revision, await sessions.breakdown(query)
                if live:
                    live.update(draw_usage(now), refresh=True)
                elif as_json:
                    print_json(now, indent=None)
                else:
                    output.print(draw_usage(now), "")
            await asyncio.sleep(_WATCH_SECONDS)


async def _newest_agent_session() -> str:
    here = str(Path.cwd())
    found = (await workspace.agent_sessions(params.AgentSessionsParams(root=here))).sessions
    if not found:
        raise RequestFailedError(
            "unreadableFile",
            f"No agent has saved a session for {here}. Give a file or a session id to show.",
        )
    console(stderr=True).print(
        plain(f"{found[0].source}: {found[0].title}\n{found[0].path}\n", "dim")
    )
    return found[0].path
