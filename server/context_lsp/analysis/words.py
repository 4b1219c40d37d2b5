"""The user's own words, told from what a harness puts in the user's role.

A harness wraps what it adds in tags, and names them for what they carry: a reminder, the
environment, a command's output. People paste markup too, and to lose their words is the worse
mistake. So an element is taken out only if it stands on lines of its own, outside code fences, and

- its name is of a harness's kind, or
- the typed text has a wrapper of its own, such as `<userRequest>`, or
- nothing but elements with made-up, compound names is there, and none is named like a task.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_lsp.analysis.calls import answer_in
from context_lsp.core.message import Call, Message, Result, Text
from context_lsp.formats import pair_calls

SUMMARY_OPENING = "[Earlier messages were compacted"

_TAG_OR_FENCE = re.compile(
    r"^[ \t]{0,40}(?:(```|~~~)|<([A-Za-z][\w-]{0,60})(?: [^<>\n]{0,400})?>)", re.MULTILINE
)
_NEXT_TAG = re.compile(r"[ \t]{0,40}()<([A-Za-z][\w-]{0,60})(?: [^<>\n]{0,400})?>")
_CLOSING_TAG = re.compile(r"</([A-Za-z][\w-]{0,60})(?: [\w ]{0,60})?>")
_TRAILING_REMINDER = re.compile(r"(?<=[^\s`'\"])[ \t]?(?=<system[-_]reminder>)")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

_WRAPPER = re.compile(r"user ?(request|query|message|input|prompt|feedback)|command args")
_TASK = re.compile(r"\b(task|issue|problem|description|request|query|question|prompt|goal)\b")
_HARNESS_NAME = re.compile(
    r"\b(system|reminder|notification|notice|caveat|hook|ide|environment|aborted|interrupted"
    r"|stdout|stderr|datetime|permissions|skills?|attachments|snapshot)\b"
    r"|^(bash|command|local command|user shell|current|workspace|collaboration) "
    r"|. (instructions?|context|info|mode|memory)$"
)
# Notices that come with no tags, by how they open.
_PLAIN_NOTICE = re.compile(
    r"#{0,3} ?(?:Contents of )?\S{0,300}\.md(?: instructions for | \(\w+ instructions|\b.{0,80}"
    r"\n\s{0,4}<INSTRUCTIONS>)"
    r"|Base directory for this skill:"
    r"|Caveat: The messages below"
    r"|<returncode>"
    r"|(?:Approved command prefix|Allowed network rule|Denied network rule) saved\b"
    r"|Warning: (?:apply_patch was requested|The maximum number of unified exec)"
    r"|\[Image: (?:source|original) "
    r"|\w{1,30} hook (?:feedback|additional context|blocking error):"
    r"|\[(?:SYSTEM|System)(?: [A-Za-z]{1,20})?[\]:]"
)
# Codex's editor extension puts the open files first, and the request under a heading.
_EDITOR_PREFACE = re.compile(
    r"\s*# (?:Context from my IDE setup|Files mentioned by the user|Selected text):"
    r".*?^## My request(?: for Codex)?:\s*",
    re.DOTALL | re.MULTILINE,
)
_BRACKETED_NOTICE = re.compile(
    r"\[(?:Request|Response|Tool|Turn|Task)\b[^\]\n]{0,60}"
    r"(?:interrupted|cancell?ed|aborted)[^\]\n]{0,60}\]"
)
_SUMMARY_OPENINGS = (
    SUMMARY_OPENING,
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "<state_snapshot>",
    "<conversation-summary>",
)


class _Element(NamedTuple):
    name: str  # In lower-case words: `userRequest` is "user request".
    start: int
    end: int
    content: str


def typed_text(message: Message, *, opening: bool = False) -> str:
    """What the user typed in `message`; empty if nothing.

    Set `opening` for a message that must hold the first request, whatever tags it came in.
    """
    if message.role not in ("user", "tool") or Text not in map(type, message.parts):
        return ""
    typed = (_typed(part.text, opening) for part in message.parts if isinstance(part, Text))
    return "\n".join(text for text in typed if text and not text.isspace())


def quotable_text(message: Message) -> str:
    """What the user typed, or an instruction that the client gave in mid-conversation."""
    if message.role != "system":
        return typed_text(message)
    text = typed_text(Message("user", message.parts))
    return text and f"(system message) {text}"


def user_words(messages: Sequence[Message]) -> list[str]:
    """For each message, its `quotable_text` and what the user said inside its results."""
    said = [[quotable_text(message)] for message in messages]
    for (index, number), (caller, place) in pair_calls(messages).answers.items():
        call, result = messages[caller].parts[place], messages[index].parts[number]
        if isinstance(call, Call) and isinstance(result, Result):
            said[index].append(answer_in(call, result))
    return ["\n".join(filter(None, texts)) for texts in said]


def is_summary(text: str) -> bool:
    """Whether this is a summary of earlier messages, which came back as a message."""
    return text[:200].lstrip().startswith(_SUMMARY_OPENINGS)


def is_our_summary(text: str) -> bool:
    return text.lstrip().startswith(SUMMARY_OPENING)


def _typed(text: str, opening: bool) -> str:
    start = text[:1000].lstrip()
    if is_summary(start) or _PLAIN_NOTICE.match(start):
        return ""
    if notice := _BRACKETED_NOTICE.match(start):
        text = text.lstrip()[notice.end() :].lstrip()
    if preface := _EDITOR_PREFACE.match(text):
        text = text[preface.end() :]
    if "</" not in text:
        return text
    spaced = _TRAILING_REMINDER.sub("\n", text) if "reminder>" in text else text
    elements = list(_elements(spaced))
    if any(_WRAPPER.fullmatch(element.name) for element in elements):
        return _unwrapped(spaced, elements)
    notices = [element for element in elements if _HARNESS_NAME.search(element.name)]
    others = [element for element in elements if not _HARNESS_NAME.search(element.name)]
    made_up = all(" " in other.name and not _TASK.search(other.name) for other in others)
    if made_up and not opening and not _without(spaced, elements):
        return ""
    return _without(spaced, notices) if notices else text


def _unwrapped(text: str, elements: list[_Element]) -> str:
    pieces, position = [], 0
    for element in elements:
        pieces.append(text[position : element.start])
        if _WRAPPER.fullmatch(element.name):
            pieces.append(element.content)
        position = element.end
    pieces.append(text[position:])
    return "\n".join(stripped for piece in pieces if (stripped := piece.strip()))


def _without(text: str, elements: list[_Element]) -> str:
    return _unwrapped(text, [element._replace(content="") for element in elements])


def _elements(text: str) -> Iterator[_Element]:
    """The outermost elements that begin a line, or follow one that does."""
    # Latest first, so that each is popped once and unclosed tags cost no search.
    closings: dict[str, list[tuple[int, int]]] = {}
    for closing in reversed(list(_CLOSING_TAG.finditer(text))):
        closings.setdefault(closing[1], []).append(closing.span())
    position, fenced = 0, False
    match = _TAG_OR_FENCE.search(text)
    while match:
        position, follower = match.end(), None
        if match[1]:
            fenced = not fenced
        elif not fenced:
            spans = closings.get(match[2], [])
            while spans and spans[-1][0] < position:
                spans.pop()
            if spans:
                content_end, position = spans.pop()
                name = " ".join(_NAME_WORD.findall(match[2])).lower()
                yield _Element(name, match.start(), position, text[match.end() : content_end])
                follower = _NEXT_TAG.match(text, position)
        match = follower or _TAG_OR_FENCE.search(text, position)
