"""`context-lsp serve`."""

import click


@click.command()
@click.option("--stdio", is_flag=True, help="Accepted, as stdio is the only transport.")
@click.option("--clientProcessId", type=int, help="Exit when this process does.")
def serve(**options: object) -> None:
    """Run the language server on stdio."""
    # This entry is for the help alone: `__main__` starts the server without loading Click.
