"""Drawing sessions, checkpoints and a workspace's prices."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from context_lsp.cli.terminal import plain
from context_lsp.cli.usage import draw_warnings
from context_lsp.protocol.results import Checkpoint, SessionInfo
from context_lsp.protocol.workspace import DiscoverResult, McpServer


def draw_sessions(sessions: Sequence[SessionInfo]) -> RenderableType:
    if not sessions:
        return "There are no sessions yet. `context-lsp compact FILE` starts one."
    rows = [
        (s.session_id, _local(s.updated_at), f"{s.used:,} / {s.window:,}", s.model, s.title)
        for s in sessions
    ]
    return _table(("Session", "Updated", "Tokens", "Model", "Title"), rows)


def draw_checkpoints(checkpoints: Sequence[Checkpoint]) -> RenderableType:
    if not checkpoints:
        return "This session has not been compacted."
    rows = [
        (
            str(each.number),
            _local(each.created_at),
            f"{each.tokens_before:,} → {each.tokens_after:,}",
            each.trigger,
            each.title + " (undone)" * each.undone,
        )
        for each in checkpoints
    ]
    return _table(("No.", "Made", "Tokens", "Trigger", "Title"), rows)


def describe_change(checkpoint: Checkpoint) -> str:
    before, after = checkpoint.tokens_before, checkpoint.tokens_after
    freed = 100 * (before - after) / max(1, before)
    return f"from {before:,} to {after:,} tokens ({freed:.0f}% freed)"


def draw_workspace(found: DiscoverResult, model: str) -> RenderableType:
    parts: list[RenderableType] = []
    for title, files in (
        ("Instruction files", found.instructions),
        ("Instruction files for some paths", found.scoped_instructions),
    ):
        if files:
            rows = [(f"{file.tokens:,}", file.name, file.reason) for file in files]
            parts += [_table(("Tokens", title, "Loaded"), rows), ""]
    if found.mcp_servers:
        rows = [row for server in found.mcp_servers for row in _server_rows(server)]
        parts += [_table(("Tokens", "MCP servers", ""), rows), ""]
    if not parts:
        return Group("No instruction files or MCP servers here.", *draw_warnings(found.warnings))
    total = sum(file.tokens for file in found.instructions)
    total += sum(server.tokens or 0 for server in found.mcp_servers)
    parts.append(plain(f"{total:,} tokens in all, as {model} counts them.", "bold"))
    if any(server.tokens is None and not server.error for server in found.mcp_servers):
        parts.append(
            "To price a server's tools, start it: add --start SERVER. That runs its command."
        )
    return Group(*parts, *draw_warnings(found.warnings))


def _server_rows(server: McpServer) -> list[tuple[str, str, str]]:
    tokens = "?" if server.tokens is None else f"{server.tokens:,}"
    name = f"{server.name} ({server.source})" if server.name != server.source else server.name
    rows = [(tokens, name, f"Error: {server.error}" if server.error else server.launch)]
    return rows + [(f"{tool.tokens:,}", f"  {tool.name}", "") for tool in server.tool_tokens or ()]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        justify = "right" if heading == "Tokens" else "left"
        whole = heading in ("Session", "Tokens", "Updated", "Made")
        table.add_column(Text(heading), justify=justify, no_wrap=whole, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M")
