"""What is found on disk, in the protocol's own shapes."""

from context_lsp.protocol.results import Notice
from context_lsp.protocol.wire import Json, Wire

# How `launch` ends for a server in an agent's settings, which may hold keys.
NOT_SHOWN = "(not shown)"


class InstructionFile(Wire, kw_only=True):
    """`name` is its path from the workspace's root, and `reason` says why or when it is sent."""

    name: str
    text: str
    tokens: int
    reason: str


class ToolPrice(Wire, kw_only=True):
    name: str
    tokens: int


class McpServer(Wire, kw_only=True):
    """A configured server, or a config file that cannot be read (its `launch` is empty)."""

    name: str
    source: str
    launch: str
    tools: list[Json] | None = None
    tokens: int | None = None
    # Heaviest first.
    tool_tokens: list[ToolPrice] | None = None
    error: str | None = None


class DiscoverResult(Wire, kw_only=True):
    instructions: list[InstructionFile]
    # Sent only when the agent works on certain paths.
    scoped_instructions: list[InstructionFile]
    # For one agent: the line that each skill adds to every request.
    skills: list[InstructionFile] | None = None
    mcp_servers: list[McpServer]
    warnings: list[Notice]


class AgentSession(Wire, kw_only=True):
    path: str
    source: str
    title: str
    updated_at: str


class AgentSessionsResult(Wire, kw_only=True):
    sessions: list[AgentSession]
