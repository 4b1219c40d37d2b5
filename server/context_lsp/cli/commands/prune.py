"""`context-lsp prune`."""

import click

from context_lsp.cli.running import command, service
from context_lsp.cli.terminal import print_json, say
from context_lsp.core.wording import counted


@click.command()
@click.option(
    "--older-than",
    "days",
    metavar="DAYS",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="Delete the sessions that have not changed for this long.",
)
@click.option("--dry-run", is_flag=True, help="List them, and delete nothing.")
@command
async def prune(days: float, dry_run: bool, as_json: bool) -> None:
    """Delete old sessions, and give their space back."""
    with service() as opened:
        old = await (opened.older_than(days) if dry_run else opened.prune(days))
    if as_json:
        print_json({"wouldDelete" if dry_run else "deleted": [each.session_id for each in old]})
        return
    for each in old:
        say(f"{each.session_id}  {each.updated_at[:10]}  {each.title}")
    count = counted(len(old), "session")
    say(f"{'Would delete' if dry_run else 'Deleted'} {count} older than {days:g} days.")
