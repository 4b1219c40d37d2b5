"""`context-lsp explain`."""

import click

from context_lsp.cli import targets
from context_lsp.cli.explanation import WIDTH, draw_explanation
from context_lsp.cli.running import command, is_session
from context_lsp.cli.terminal import console, print_json
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.explain import ExplainParams


@click.command()
@click.argument("target", required=False)
@click.option("--model", help="Count a file as this model does, instead of its own.")
@click.option("--window", type=click.IntRange(1), help="For a file, the window in tokens.")
@command
async def explain(target: str | None, model: str | None, window: int | None, as_json: bool) -> None:
    """Say where the tokens went, and what to do about it.

    TARGET is a request body, a list of messages, an agent's log, or a session id. Without it,
    this folder's newest agent session is explained. Nothing is stored.
    """
    if target and (model or window) and is_session(target):
        raise InvalidParamsError("--model and --window", "are for a file, not a stored session")
    async with targets.opened(target, model=model, window=window) as (sessions, session_id):
        explanation = await sessions.explain(ExplainParams(session_id=session_id))
    if as_json:
        print_json(explanation)
    else:
        output = console()
        output.print(draw_explanation(explanation, min(WIDTH, output.width)))
