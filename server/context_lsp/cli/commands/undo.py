"""`context-lsp undo`."""

import click

from context_lsp.cli.running import command, service
from context_lsp.cli.terminal import print_json, say
from context_lsp.protocol import params


@click.command()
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
