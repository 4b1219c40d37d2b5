"""`context-lsp delete`."""

import click

from context_lsp.cli.running import command, service
from context_lsp.cli.terminal import print_json, say


@click.command()
@click.argument("session_ids", metavar="SESSION...", nargs=-1, required=True)
@command
async def delete(session_ids: tuple[str, ...], as_json: bool) -> None:
    """Delete sessions, and give their space back.

    If one of them is unknown, none is deleted.
    """
    deleted = list(dict.fromkeys(session_ids))
    with service() as opened:
        await opened.delete_all(deleted)
    if as_json:
        print_json({"deleted": deleted})
    else:
        say(f"Deleted {', '.join(deleted)}.")
