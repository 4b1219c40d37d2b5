"""What an agent adds to a request by itself: instruction files, and its other notices.

`words` says which text the user typed. This sorts the rest. A file is known by the heading that
its agent gives it. A notice either tells the model how things stand (the environment, the skills,
a reminder), as a system prompt does, or reports something that happened in the conversation.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from context_lsp.analysis.calls import one_line
from context_lsp.analysis.words import is_summary, typed_text
from context_lsp.core.message import Message, Text


class Span(NamedTuple):
    """`name` is a file's path, or a notice's subject. A file's `text` includes its heading."""

    kind: Literal["instructions", "prompt", "event"]
    name: str
    text: str


class _Convention(NamedTuple):
    """A file runs from its `heading` to the next one, or to where a match of `end` ends."""

    heading: re.Pattern[str]
    end: re.Pattern[str]
    # The file's name, where the heading gives a folder or nothing.
    name: str = "{path}"


def _convention(heading: str, end: str, name: str = "{path}") -> _Convention:
    return _Convention(re.compile(heading, re.MULTILINE), re.compile(end, re.MULTILINE), name)


_PATH = r"(?P<path>[^\n\"]{1,1000}?)"
_CONVENTIONS = (
    # Claude Code
    _convention(
        rf"^Contents of {_PATH}"
        r"(?:(?<=\.md)| \([^()\n]{0,200}(?:instructions|memory)[^()\n]{0,200}\)):$",
        r"^(?=</system-reminder>|# (?:currentDate|userEmail|gitStatus)$)",
    ),
    # Codex joins the files from the repository's root down to that folder, and names none.
    _convention(
        rf"^# AGENTS\.md instructions(?: for {_PATH})?$", r"</INSTRUCTIONS>", "{path}/AGENTS.md"
    ),
    _convention(r"^<user_instructions>$", r"</user_instructions>", "AGENTS.md"),
    # Gemini CLI
    _convention(
        rf"^--- Context from: {_PATH} ---$", r"^--- End of Context from: [^\n]{1,1000} ---$"
    ),
    # opencode
    _convention(
        rf"^Instructions from: {_PATH}$",
        r"^(?=Skills provide specialized|<available_skills>|<mcp_instructions>)",
    ),
    # Copilot CLI names only the files that are imported.
    _convention(
        rf"^<custom_instruction>$|^<imported_custom_instruction source=\"{_PATH}\"[^>\n]{{0,400}}>",
        r"</custom_instruction>",
    ),
    # Copilot Chat in VS Code
    _convention(
        r"^<attachment filePath=\"(?P<path>[^\n\"]{0,1000}(?:instructions|AGENTS|CLAUDE)\.md)\">",
        r"</attachment>",
    ),
)
_CODEX_PROJECT = "\n--- project-doc ---\n"
_UNNAMED = "Custom instructions"
_EVENT = re.compile(
    r"<((?:[\w-]{0,40}[_-])?(?:notification|stdout|stderr|caveat|aborted|interrupted|attachments)"
    r"|(?:command|bash|user_shell)[_-][\w-]{1,40}|(?<=\A<)skill)(?: [^<>\n]{0,400})?>"
)
_OPENING_TAG = re.compile(r"<([A-Za-z][\w -]{0,60})[^<>\n]{0,400}>\s*(?:# )?([^\n<]{0,200})")
_SUBJECT_LENGTH = 60


def spans(message: Message) -> list[Span]:
    """All the text in `message` that is not the user's, a tool's, the model's or a summary."""
    if message.role == "assistant":
        return []
    texts = (part.text for part in message.parts if isinstance(part, Text))
    found = _in_system if message.role == "system" else _in_user
    return [span for text in texts if not is_summary(text) for span in found(text)]


def instruction_files(message: Message) -> list[Span]:
    return [span for span in spans(message) if span.kind == "instructions"]


def _in_system(text: str) -> Iterator[Span]:
    files, rest = _take_files(text, typed="")
    yield from files
    if rest.strip():
        yield Span("prompt", _subject(rest) or "System message", rest)


def _in_user(text: str) -> Iterator[Span]:
    typed = typed_text(Message("user", (Text(text),)))
    if typed.strip() == text.strip():
        return
    files, rest = _take_files(text, typed)
    yield from files
    events, rest = _take_events(_without_lines(rest, typed))
    yield from events
    if rest := rest.strip():
        # What comes with no tag is a hook's output, a skill's body or an interruption.
        subject = _subject(rest)
        yield Span("prompt" if subject or files else "event", subject or "Notice", rest)


def _take_files(text: str, typed: str) -> tuple[list[Span], str]:
    """The instruction files in `text`, and what is left of it. A pasted one is the user's."""
    files: list[Span] = []
    for convention in _CONVENTIONS:
        headings = [found for found in convention.heading.finditer(text) if found[0] not in typed]
        left, position = [], 0
        for index, heading in enumerate(headings, 1):
            limit = headings[index].start() if index < len(headings) else len(text)
            end = convention.end.search(text, heading.end(), limit)
            left.append(text[position : heading.start()])
            position = end.end() if end else limit
            files += _named(convention, heading, text[heading.start() : position])
        text = "".join(left) + text[position:]
    return files, text


def _named(convention: _Convention, heading: re.Match[str], text: str) -> Iterator[Span]:
    path = heading.groupdict().get("path") or ""
    name = convention.name.format(path=path.rstrip("/\\"))
    own, separator, project = text.partition(_CODEX_PROJECT)
    if separator:
        yield Span("instructions", "~/.codex/AGENTS.md", own)
        text = separator + project
    yield Span("instructions", (name if path else name.lstrip("/")) or _UNNAMED, text)


def _take_events(text: str) -> tuple[list[Span], str]:
    events, left, position = [], [], 0
    while opening := _EVENT.search(text, position):
        closing = f"</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            break
        end += len(closing)
        events.append(Span("event", _words(opening[1]), text[opening.start() : end]))
        left.append(text[position : opening.start()])
        position = end
    return events, "".join(left) + text[position:]


def _without_lines(text: str, typed: str) -> str:
    """From the end, since agents put their notices first."""
    left, end = [], len(text)
    for line in reversed(typed.splitlines()):
        if line.strip() and (start := text.rfind(line, 0, end)) >= 0:
            left.append(text[start + len(line) : end])
            end = start
    return text[:end] + "".join(reversed(left))


def _subject(text: str) -> str:
    """By its tag or, as all reminders have the same one, by its first line. Empty with no tag."""
    if (opening := _OPENING_TAG.match(text.lstrip())) is None:
        return ""
    line = one_line(opening[2], _SUBJECT_LENGTH) if "reminder" in opening[1] else ""
    return line or _words(opening[1])


def _words(tag: str) -> str:
    return re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", tag).capitalize()
