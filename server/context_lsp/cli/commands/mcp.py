"""`context-lsp mcp`."""

import click


@click.command()
def mcp() -> None:
    """Run an MCP server on stdio, with context_recall and context_usage.

    They read the calling agent's conversation where it can be told, and else this folder's newest.
    """
    # The SDK takes a second to load, which `--help` should not wait for.
    from context_lsp.mcp.server import serve

    serve()
