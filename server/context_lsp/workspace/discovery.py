"""What a workspace would put into every request, and what that costs."""

import asyncio
from collections.abc import Collection
from pathlib import Path

from context_lsp.counting import Counter
from context_lsp.formats import read_tool
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.results import Notice
from context_lsp.protocol.workspace import DiscoverResult, McpServer, ToolPrice
from context_lsp.workspace.instructions import Instructions
from context_lsp.workspace.mcp_configs import CannotStartError, Configured, configured_servers
from context_lsp.workspace.mcp_tools import list_tools


async def discover(root: Path, consented: Collection[str], counter: Counter) -> DiscoverResult:
    """A server is named by its name, or where two files share that, as `source:name`."""
    files = await asyncio.to_thread(Instructions, root, counter)
    servers = await asyncio.to_thread(lambda: list(configured_servers(root)))
    warnings, chosen = list(files.warnings), []
    for name in dict.fromkeys(consented):
        named = [each for each in servers if name in (each.name, f"{each.source}:{each.name}")]
        if not named:
            message = f"No MCP server is named {name!r} in this workspace."
            warnings.append(Notice(code="unknownServer", message=message))
        # Consent to one program must not start another that a second file gave the same name.
        chosen += [each for each in named if each.launch == named[0].launch]
    priced = await asyncio.gather(*(_priced(s, s in chosen, root, counter) for s in servers))
    return DiscoverResult(
        instructions=files.always,
        scoped_instructions=files.scoped,
        mcp_servers=list(priced),
        warnings=warnings,
    )


async def _priced(server: Configured, starts: bool, root: Path, counter: Counter) -> McpServer:
    launch = server.launch
    shown = launch.shown if launch else ""
    report = McpServer(name=server.name, source=server.source, launch=shown, error=server.error)
    if not (launch and starts):
        return report
    try:
        tools = await list_tools(launch, root)
        functions = [function for tool in tools for function in read_tool(tool)]
    except (CannotStartError, InvalidParamsError) as error:
        report.error = str(error)
        return report
    prices = [ToolPrice(name=each.name, tokens=counter.function(each)) for each in functions]
    report.tools, report.tokens = tools, sum(price.tokens for price in prices)
    report.tool_tokens = sorted(prices, key=lambda price: -price.tokens)
    return report
