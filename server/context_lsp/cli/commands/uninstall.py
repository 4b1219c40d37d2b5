"""`context-lsp uninstall`."""

import click

from context_lsp.cli.commands.install import AGENT, tell
from context_lsp.cli.running import command
from context_lsp.integrations import claude, codex


@click.command()
@AGENT
@command
async def uninstall(agent: str, as_json: bool) -> None:
    """Take back what `install` added to Claude Code or Codex."""
    report = claude.uninstall() if agent == "claude" else codex.uninstall()
    tell(report, "It is not installed, and nothing was changed.", as_json)
