"""Each provider's own rules for a history whose calls and results are already paired."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from context_lsp.core.message import Call, Message, Reasoning, Text
from context_lsp.core.request import Line
from context_lsp.formats.anthropic.writing import without_cache_marks
from context_lsp.formats.fields import without
from context_lsp.formats.lines import edited, joined, read_line, user_line, written
from context_lsp.formats.pairing import is_lone_reasoning
from context_lsp.formats.writer import is_blank

OPENING = "[The conversation goes on from here.]"
CONTINUE = "Continue."
# Google's documented stand-in, for calls that Gemini did not make.
UNSIGNED = "skip_thought_signature_validator"

_CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
_GEMINI_VERSION = re.compile(r"gemini-(\d+)")


def obey(format: str, model: str, lines: Sequence[Line]) -> list[Line]:
    return list(_RULES[format](model.lower(), lines))


def _chat(model: str, lines: Sequence[Line]) -> Iterator[Line]:
    for line in lines:
        if _has_no_content(line.message):
            continue
        if line.raw.get("tool_calls") in ([], {}):
            line = Line(without(line.raw, "tool_calls"), line.message, line.weight)
        if line.message.role == "system" and refuses_system(model):
            line = read_line("openai-chat", line.raw | {"role": "user"})
        yield line


def refuses_system(model: str) -> bool:
    return "o1-mini" in model or "o1-preview" in model


def _ollama(model: str, lines: Sequence[Line]) -> Iterator[Line]:
    return (line for line in lines if not _says_nothing(line.message))


def _responses(model: str, lines: Sequence[Line]) -> Iterator[Line]:
    reasoning: list[Line] = []
    for line in lines:
        if is_lone_reasoning(line.message):
            reasoning.append(line)
            continue
        led = bool(reasoning) and line.message.role == "assistant"
        if led:
            yield from reasoning
        if led or not _has_no_content(line.message):
            yield line
        reasoning = []


def _anthropic(model: str, lines: Sequence[Line]) -> list[Line]:
    found = _CLAUDE_VERSION.search(model)
    version = (int(found[1]), int(found[2] or 0)) if found else None
    takes_system = version is not None and version >= (4, 8)
    kept: list[Line] = []
    for line in lines:
        if (clean := without_cache_marks(line.raw)) is not line.raw:
            line = Line(clean, line.message, line.weight)
        if _says_nothing(line.message):
            continue
        role = line.message.role
        follows_user = bool(kept) and kept[-1].message.role != "assistant"
        if role == "system" and not (takes_system and follows_user):
            line = read_line("anthropic", line.raw | {"role": "user"})
        # Claude itself may write a lone space before a call, and takes it back.
        blanks = {
            index: None
            for index, part in enumerate(line.message.parts)
            if is_blank(part) and (part == Text("") or not line.message.calls)
        }
        kept += edited("anthropic", line, blanks)
    if kept and kept[0].message.role == "assistant":
        # From Claude 4 on, a client may open with the assistant, and that is left as it is.
        as_given = kept[0].weight is not None and version is not None and version >= (4, 0)
        kept = kept if as_given else [user_line("anthropic", OPENING), *kept]
    # Older models take a last assistant message as the start of their reply.
    takes_prefill = version is not None and version < (4, 6)
    if kept and kept[-1].message.role == "assistant" and not takes_prefill:
        kept.append(user_line("anthropic", CONTINUE))
    return kept


def _gemini(model: str, lines: Sequence[Line]) -> list[Line]:
    kept: list[Line] = []
    for line in lines:
        message = line.message
        # It takes an empty text from the user.
        if _has_no_content(message) or (message.role != "user" and _says_nothing(message)):
            continue
        if message.role == "system":
            [line] = written("gemini", Message("user", message.parts))
        elif line.raw.get("role") in ("function", "tool"):
            line = Line(line.raw | {"role": "user"}, message, line.weight)
        if message.role == "assistant" and not kept:
            kept.append(user_line("gemini", OPENING))
        # A call must follow the user's turn or a result.
        while message.calls and kept[-1].message.role == "assistant":
            line = joined("gemini", [kept.pop(), line])
        kept.append(_signed(line) if message.calls and _wants_signatures(model) else line)
    if kept and kept[-1].message.role == "assistant":
        kept.append(user_line("gemini", CONTINUE))
    return kept


def _wants_signatures(model: str) -> bool:
    version = _GEMINI_VERSION.search(model)
    return int(version[1]) >= 3 if version else "gemini" in model


def _signed(line: Line) -> Line:
    index, call = next(
        (index, part) for index, part in enumerate(line.message.parts) if isinstance(part, Call)
    )
    if call.signature:
        return line
    return edited("gemini", line, {index: replace(call, signature=UNSIGNED)})[0]


def _says_nothing(message: Message) -> bool:
    return all(is_blank(part) or type(part) is Reasoning for part in message.parts)


def _has_no_content(message: Message) -> bool:
    """OpenAI takes an empty string, but not a missing one."""
    return all(type(part) is Reasoning for part in message.parts)


_RULES: dict[str, Callable[[str, Sequence[Line]], Iterator[Line] | list[Line]]] = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}
