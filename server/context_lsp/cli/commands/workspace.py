"""`context-lsp workspace`."""

import click

from context_lsp.cli import listings
from context_lsp.cli.running import command, params_of
from context_lsp.cli.terminal import console, print_json
from context_lsp.protocol import params
from context_lsp.sessions.workspace import REFERENCE, discover


@click.command()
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
