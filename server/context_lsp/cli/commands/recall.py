"""`context-lsp recall`."""

import click

from context_lsp.cli.running import command, params_of, service
from context_lsp.cli.terminal import print_json, say
from context_lsp.protocol import params


@click.command()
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
