"""The requests about a workspace. They need no session, and load their readers at first use."""

import asyncio
import os
from pathlib import Path, PurePath

from context_lsp.counting import counter_for
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.params import AgentSessionsParams, DiscoverParams
from context_lsp.protocol.workspace import AgentSessionsResult, DiscoverResult, Section

# The model and window that prices are given in, where no session says otherwise.
REFERENCE = ("gpt-4o", 128_000)

_INSTRUCTION_FILES = (
    "AGENTS.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "copilot-instructions.md",
    "*.instructions.md",
    ".claude/rules/*.md",
)


async def discover(params: DiscoverParams) -> DiscoverResult:
    from context_lsp.workspace import discovery

    counter = counter_for(params.model or REFERENCE[0], "openai-chat")
    root = _folder(params.root).resolve()
    return await discovery.discover(root, params.start_servers or (), counter)


async def agent_sessions(params: AgentSessionsParams) -> AgentSessionsResult:
    from context_lsp.agent_logs import locating

    found = await asyncio.to_thread(locating.agent_sessions, _folder(params.root))
    return AgentSessionsResult(sessions=found)


def is_instruction_file(path: PurePath) -> bool:
    return any(path.match(pattern) for pattern in _INSTRUCTION_FILES)


def price_sections(text: str, model: str) -> list[Section]:
    from context_lsp.workspace import markdown

    return markdown.price_sections(text, counter_for(model, "openai-chat"))


def _folder(root: str) -> Path:
    if root.startswith("file:"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        root = url2pathname(urlsplit(root).path)
    path = os.path.abspath(os.path.expanduser(root))  # noqa: PTH100, PTH111
    if not os.path.isdir(path):  # noqa: PTH112
        raise RequestFailedError("unreadableFile", f"{root} is not a folder.")
    return Path(path)
