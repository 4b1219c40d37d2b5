"""`context-lsp checkpoints`."""

import click

from context_lsp.cli import listings
from context_lsp.cli.running import command, params_of, service
from context_lsp.cli.terminal import console, print_json, say
from context_lsp.protocol import params


@click.command()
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
