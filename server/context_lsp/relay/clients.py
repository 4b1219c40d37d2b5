"""Who sent a request, in which conversation, and whether it is a turn of it.

Agents also ask for titles, checks and their own summaries. Such a side request must neither make
a session nor move one.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from context_lsp.protocol.wire import Json

Headers = Mapping[str, str]

_TITLE = re.compile(r"(?i)\b(generate|write|create|reply with)\b[^.\n]{0,60}\btitle\b")
_PATH = re.compile(rb'((?:/|[A-Za-z]:\\\\)(?:[^"\\<]|\\[^nr]){0,1000}?)(?:\\[nr]|<|")')


class Client:
    """As it stands, an SDK or a chat panel, all of whose requests hold a conversation."""

    name: str | None = None
    user_agent = re.compile("")
    # What stands before its folder in a request's JSON text.
    folder_label = b""

    def recognises(self, headers: Headers) -> bool:
        return bool(self.user_agent.search(headers.get("user-agent", "")))

    def ids(self, headers: Headers) -> tuple[str | None, ...]:
        """The id of its session, and then that of a sub-agent."""
        return (headers.get("x-session-id") or headers.get("session-id"),)

    def is_side(self, headers: Headers, body: Json, history: list[Any]) -> bool:
        # To take a first message for a side request does no harm: the second makes the session.
        if body.get("tools") or len(history) > 3 or any(map(_is_reply, history)):
            return False
        system = body.get("system") or body.get("instructions")
        return body.get("max_tokens") == 1 or bool(_TITLE.search(json.dumps([system, history])))

    def window(self, headers: Headers) -> int | None:
        """The most that it works to. To compact before it does, ours must be no larger."""
        return None


class ClaudeCode(Client):
    name = "claude-code"
    user_agent = re.compile(r"^claude-cli/")
    folder_label = b"Primary working directory: "

    def recognises(self, headers: Headers) -> bool:
        return "x-claude-code-session-id" in headers or super().recognises(headers)

    def ids(self, headers: Headers) -> tuple[str | None, ...]:
        return headers.get("x-claude-code-session-id"), headers.get("x-claude-code-agent-id")

    def is_side(self, headers: Headers, body: Json, history: list[Any]) -> bool:
        if label := headers.get("x-claude-code-request-class"):
            return label not in ("main", "subagent", "workflow")
        # It labels its requests only when told to, as `run` does.
        if not _has_tool(body, "input_schema"):
            return not any(map(_is_reply, history)) and super().recognises(headers)
        asked = next((each for each in reversed(history) if _role(each) == "user"), None)
        return _last_text(asked).startswith(("CRITICAL: Respond with TEXT", "[SUGGESTION MODE"))

    def window(self, headers: Headers) -> int | None:
        return 1_000_000 if "context-1m" in headers.get("anthropic-beta", "") else 400_000


class Codex(Client):
    name = "codex"
    user_agent = re.compile(r"^codex", re.IGNORECASE)
    folder_label = b"<cwd>"

    def recognises(self, headers: Headers) -> bool:
        return "thread-id" in headers or super().recognises(headers)

    def ids(self, headers: Headers) -> tuple[str | None, ...]:
        session, thread = headers.get("session-id"), headers.get("thread-id")
        return session, None if thread == session else thread

    def is_side(self, headers: Headers, body: Json, history: list[Any]) -> bool:
        if isinstance(history[-1], dict) and history[-1].get("type") == "compaction_trigger":
            return True
        with suppress(ValueError, KeyError, TypeError):
            return bool(json.loads(headers["x-codex-turn-metadata"])["request_kind"] != "turn")
        return False

    def window(self, headers: Headers) -> int | None:
        return 258_400


class GeminiCli(Client):
    name = "gemini-cli"
    user_agent = re.compile(r"^GeminiCLI")
    folder_label = b"**Workspace Directories:**\\n  - "

    def is_side(self, headers: Headers, body: Json, history: list[Any]) -> bool:
        return not _has_tool(body, "functionDeclarations")

    def window(self, headers: Headers) -> int | None:
        # It compacts at half of 1,048,576.
        return 2**19


class Opencode(Client):
    name = "opencode"
    user_agent = re.compile(r"^opencode/")
    folder_label = b"\\n  Working directory: "

    def ids(self, headers: Headers) -> tuple[str | None, ...]:
        own = headers.get("x-session-id") or headers.get("x-opencode-session-id")
        return headers.get("x-parent-session-id"), own

    def is_side(self, headers: Headers, body: Json, history: list[Any]) -> bool:
        return not body.get("tools")


_CLIENTS = (ClaudeCode(), Codex(), GeminiCli(), Opencode(), Client())


class Sender(Struct, frozen=True):
    agent: str | None
    conversation: str | None
    folder: str | None
    is_side: bool
    window: int | None


def sender_of(headers: Headers, data: bytes, body: Json, history: list[Any]) -> Sender:
    client = next(each for each in _CLIENTS if each.recognises(headers))
    return Sender(
        agent=client.name,
        conversation="/".join(filter(None, client.ids(headers))) or None,
        folder=_folder(data, client.folder_label),
        is_side=client.is_side(headers, body, history),
        window=client.window(headers),
    )


def _folder(data: bytes, label: bytes) -> str | None:
    at = data.find(label) if label else -1
    if at >= 0 and (found := _PATH.match(data, at + len(label))):
        with suppress(ValueError):
            return str(json.loads(b'"%s"' % found[1]))
    return None


def _role(message: Any) -> Any:
    return message.get("role") if isinstance(message, dict) else None


def _is_reply(message: Any) -> bool:
    return _role(message) in ("assistant", "model")


def _has_tool(body: Json, key: str) -> bool:
    tools = body.get("tools")
    return isinstance(tools, list) and any(isinstance(tool, dict) and key in tool for tool in tools)


def _last_text(message: Json | None) -> str:
    content = message.get("content") if message else None
    if isinstance(content, list) and content and isinstance(content[-1], dict):
        content = content[-1].get("text")
    return content if isinstance(content, str) else ""
