"""The `context-lsp` program, and its smaller commands."""

import click

from context_lsp import __version__
from context_lsp.cli import listings
from context_lsp.cli.compact import compact
from context_lsp.cli.running import command, params_of, service
from context_lsp.cli.show import show
from context_lsp.cli.terminal import console, print_json, say
from context_lsp.core import params
from context_lsp.sessions.workspace import REFERENCE, discover


@click.group(commands=[show, compact], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def program() -> None:
    """Show what fills an LLM's context window, and compact it."""


@program.command()
@click.option("--stdio", is_flag=True, help="Accepted, as stdio is the only transport.")
@click.option("--clientProcessId", type=int, help="Exit when this process does.")
def serve(**options: object) -> None:
    """Run the language server on stdio."""
    # This entry is for the help alone: `__main__` starts the server without loading Click.


@program.command()
@command
async def sessions(as_json: bool) -> None:
    """List the stored sessions."""
    with service() as opened:
        result = await opened.list_sessions(params.ListParams())
    if as_json:
        print_json(result)
    else:
        console().print(listings.draw_sessions(result.sessions))


@program.command()
@click.argument("session")
@click.argument("number", metavar="[N]", type=click.IntRange(1), required=False)
@command
async def checkpoints(session: str, number: int | None, as_json: bool) -> None:
    """List a session's checkpoints, or print one."""
    with service() as opened:
        asked = params_of(params.CheckpointsParams, sessionId=session, number=number)
        result = await opened.checkpoints(asked)
    if as_json:
        print_json(result)
    elif number is None:
        console().print(listings.draw_checkpoints(result.checkpoints))
    else:
        [found] = result.checkpoints
        say(f"Checkpoint {number}: {found.title}{' (undone)' * found.undone}")
        say(f"Compacted {listings.describe_change(found)}, by {found.summarizer}.\n")
        say(found.summary or "Large messages were masked, and nothing was summarized.")


@program.command()
@click.argument("session")
@click.argument("query", nargs=-1)
@click.option("--id", "entry_id", type=click.IntRange(1), help="Read this entry instead.")
@click.option("--offset", type=click.IntRange(0), help="Go on from where a page ended.")
@click.option("--max-tokens", type=click.IntRange(1), help="The size of a page (2000).")
@command
async def recall(
    session: str,
    query: tuple[str, ...],
    entry_id: int | None,
    offset: int | None,
    max_tokens: int | None,
    as_json: bool,
) -> None:
    """Search all that a session has held."""
    asked = params_of(
        params.RecallParams,
        sessionId=session,
        query=" ".join(query),
        id=entry_id,
        offset=offset,
        maxTokens=max_tokens,
    )
    with service() as opened:
        result = await opened.recall(asked)
    if as_json:
        print_json(result)
        return
    say(result.text if result.ids else "Nothing matches.")
    if result.next_offset is not None:
        click.echo(f"\nThere is more: add --offset {result.next_offset}.", err=True)


@program.command()
@click.argument("session")
@command
async def undo(session: str, as_json: bool) -> None:
    """Take back a session's last compaction."""
    with service() as opened:
        result = await opened.undo(params.UndoParams(session_id=session))
    if as_json:
        print_json(result)
    else:
        undone, now = result.checkpoint, result.breakdown
        say(f"Undid checkpoint {undone.number}: {undone.title}")
        say(f"{now.used:,} / {now.window:,} tokens are in use ({now.percent:.1f}%).")


@program.command()
@click.argument("folder", metavar="[DIR]", default=".")
@click.option("--start", metavar="SERVER", multiple=True, help="Run this MCP server to price it.")
@click.option("--model", default=REFERENCE[0], show_default=True, help="Count as this model does.")
@command
async def workspace(folder: str, start: tuple[str, ...], model: str, as_json: bool) -> None:
    """Price a folder's instructions and MCP servers."""
    found = await discover(
        params_of(params.DiscoverParams, root=folder, startServers=start, model=model)
    )
    if as_json:
        print_json(found)
    else:
        console().print(listings.draw_workspace(found, model))
