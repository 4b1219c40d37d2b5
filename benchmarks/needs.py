"""What a conversation will need from its past. It shares no rule with the product."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from context_lsp.counting.vocabulary import O200K

Message = dict[str, Any]

LOOKAHEAD = 60
SHORT_MESSAGE = 400

_FILE = re.compile(r"(?<![\w.-])[\w-]+(?:\.[\w-]+)*\.[a-z]{1,5}\b")
_EXTENSIONS = set(
    "py js jsx ts tsx go rs java kt rb php c h cc cpp cs swift sh ps1 lua sql md txt rst html css "  # noqa: SIM905
    "json jsonl yaml yml toml xml ini cfg lock mod".split()
)
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w{7,}\b", re.ASCII)
_COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]")
_INJECTED = ("<", "# AGENTS.md", "[Request interrupted", "Caveat:", "Approved command prefix")


def transcripts(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for path in sorted(folder.glob("*.json")):
        body = json.loads(path.read_bytes())
        yield path.stem, {"messages": body} if isinstance(body, list) else body


def prose(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)


def arguments(message: Message) -> str:
    texts = []
    for call in message.get("tool_calls") or ():
        try:
            texts += _strings(json.loads(call["function"]["arguments"]))
        except ValueError:
            texts.append(call["function"]["arguments"])
    return "\n".join(texts)


def text_of(message: Message) -> str:
    return f"{prose(message)}\n{arguments(message)}"


def last_tokens(messages: Sequence[Message], room: int) -> Sequence[Message]:
    start = len(messages)
    while start and (room := room - 4 - O200K.count(text_of(messages[start - 1]))) >= 0:
        start -= 1
    return messages[start:]


def names(text: str) -> set[str]:
    files = {name for name in _FILE.findall(text) if name.rpartition(".")[2] in _EXTENSIONS}
    return files | {word for word in _IDENTIFIER.findall(text) if _COMPOUND.search(word)}


def needed_names(known: set[str], later: Sequence[Message]) -> set[str]:
    """The `known` names that a call uses before any message has shown them again."""
    needed, shown = set[str](), set[str]()
    for message in later[:LOOKAHEAD]:
        shown |= names(prose(message))
        needed |= (names(arguments(message)) & known) - shown
    return needed


def short_typed(messages: Sequence[Message]) -> list[str]:
    texts = (prose(message).strip() for message in messages if message["role"] == "user")
    return [t for t in texts if 0 < len(t) <= SHORT_MESSAGE and not t.startswith(_INJECTED)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)
