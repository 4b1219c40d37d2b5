"""A conversation as a summarizer reads it: the dialogue in full, and all else in brief.

Tool output is most of an agent's history, and what mattered in it is nearly always said again
in the dialogue.
"""

from collections.abc import Iterator

from context_lsp.analysis.calls import argument_text, error_line, plan_of
from context_lsp.analysis.words import is_summary, quotable_text
from context_lsp.core.message import Call, Media, Message, Other, Result, readable_text

# The characters kept of each.
_CALL, _OUTPUT, _PLAN = 160, 320, 1200


def transcribed(entry_id: int, message: Message) -> str:
    """Empty for a message that holds nothing but thinking."""
    speaker = f"{message.role} ({_brief(message.name, 80)})" if message.name else message.role
    text = "\n".join(filter(None, [*_said(message), *_done(message)]))
    return text and f"[{entry_id}] {speaker}: {text}"


def _said(message: Message) -> Iterator[str]:
    prose = message.prose.strip()
    if message.role == "assistant" or is_summary(prose):
        yield prose
    elif typed := quotable_text(message).strip():
        yield f"The user writes: {typed}" if message.role == "tool" else typed
    elif prose:
        yield f"(added by the program, not typed by the user) {_brief(prose, _OUTPUT)}"


def _done(message: Message) -> Iterator[str]:
    for part in message.parts:
        if isinstance(part, Call):
            plan = plan_of(part)
            subject = _brief(plan, _PLAN) if plan else _brief(argument_text(part), _CALL)
            yield f"calls {part.name}: {subject}"
        elif isinstance(part, Result):
            output, error = _brief(part.text, _OUTPUT), error_line(part)
            if error and error.rstrip("…") not in output:
                output = f"{output} (error: {error})"
            yield " ".join([f"→ {output}", *map(readable_text, part.media)])
        elif isinstance(part, Other):
            yield part.text if part.kind == "compaction" else _brief(part.text, _OUTPUT)
        elif isinstance(part, Media):
            yield readable_text(part)


def _brief(text: str, length: int) -> str:
    """Its two ends, on one line, where nothing in it can pass for a message of its own."""
    if len(text) > length * 8:
        text = f"{text[: length * 4]} […] {text[-length * 4 :]}"
    line = " ".join(text.split())
    if len(line) <= length:
        return line
    head, tail = line[: length // 2], line[-length // 2 :]
    # At spaces, so that no name is cut in two.
    return f"{head.rpartition(' ')[0] or head} […] {tail.partition(' ')[2] or tail}"
