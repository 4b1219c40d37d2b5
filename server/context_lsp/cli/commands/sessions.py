"""`context-lsp sessions`."""

import click

from context_lsp.cli import listings
from context_lsp.cli.running import command, service
from context_lsp.cli.terminal import console, print_json
from context_lsp.protocol import params


@click.command()
@command
async def sessions(as_json: bool) -> None:
    """List the stored sessions."""
    with service() as opened:
        result = await opened.list_sessions(params.ListParams())
    if as_json:
        print_json(result)
    else:
        console().print(listings.draw_sessions(result.sessions))
