"""`context-lsp statusline`."""

import click


@click.command()
def statusline() -> None:
    """Print a status line for Claude Code.

    It reads Claude Code's status JSON on standard input, and shows the tokens in use, the window
    and the compactions so far.
    """
    # This entry is for the help alone: `__main__` prints the line without loading Click.
