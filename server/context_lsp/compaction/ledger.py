"""The ledger: an index of the work, kept by code so that no model can lose or invent an entry."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, field

from context_lsp.analysis.calls import (
    argument_text,
    changed_files,
    command_of,
    error_line,
    one_line,
    plan_of,
)
from context_lsp.analysis.names import Names, names_in
from context_lsp.core.message import Call, Part, Result
from context_lsp.core.view import Entry
from context_lsp.counting import Counter
from context_lsp.formats import pair_calls

T = TypeVar("T")

_URL = re.compile(r"https?://[^\s<>\"'`)\]}\\]{4,200}")
_REMEMBERED_NAMES, _REMEMBERED_LINES = 5000, 400
# Of the ledger's room. Names take the rest, and whatever these leave.
_FILES_SHARE, _FAILURES_SHARE, _URLS_SHARE = 0.3, 0.1, 0.05


class Ledger(Struct):
    """Each table is in order of recency, the newest last."""

    names: Names = field(default_factory=Names)
    files: dict[str, int] = {}
    # From a command to its error line and the entry that holds it.
    failures: dict[str, tuple[str, int]] = {}
    # Those that the user or the assistant wrote, and those that a tool printed.
    urls: dict[str, int] = {}
    printed_urls: dict[str, int] = {}
    plan: str = ""

    def read(self, entries: Sequence[Entry]) -> None:
        answers = pair_calls([entry.message for entry in entries]).answers
        results = {
            call_place: (entries[index].message.parts[number], entries[index].id)
            for (index, number), call_place in answers.items()
        }
        for index, entry in enumerate(entries):
            message = entry.message
            self.names.read(message)
            for url in _urls("\n".join([message.prose, *map(argument_text, message.calls)])):
                _touch(self.urls, url, entry.id)
            for result in message.results:
                for url in _urls(result.text)[:3]:
                    _touch(self.printed_urls, url, entry.id)
            for number, part in enumerate(message.parts):
                if isinstance(part, Call):
                    self._read_call(part, entry.id, *results.get((index, number), (None, 0)))

    def _read_call(self, call: Call, entry_id: int, result: Part | None, result_id: int) -> None:
        self.plan = plan_of(call) or self.plan
        command, changed = one_line(command_of(call), 160), changed_files(call)
        if not (command or changed):
            return
        error = error_line(result) if isinstance(result, Result) else ""
        if command:
            self.failures.pop(command, None)
            if error:
                self.failures[command] = (error, result_id)
        if not error:
            for path in changed:
                _touch(self.files, path, entry_id)

    def copy(self) -> "Ledger":
        tables = dict(self.files), dict(self.failures), dict(self.urls), dict(self.printed_urls)
        return Ledger(self.names.copy(), *tables, self.plan)

    def bounded(self) -> "Ledger":
        return Ledger(
            self.names.top(_REMEMBERED_NAMES),
            _newest(self.files),
            _newest(self.failures),
            _newest(self.urls),
            _newest(self.printed_urls),
            self.plan,
        )

    def write(self, room: int, shown: set[str], focus: str, counter: Counter) -> str:
        """As much as fits in `room`, without the names that are `shown` elsewhere."""
        failures = (
            f"- `{command}` → {error} [{entry_id}]"
            for command, (error, entry_id) in reversed(self.failures.items())
        )
        urls = (f"- {url}" for url in reversed(self.printed_urls | self.urls))
        files = (f"- {path}" for path in reversed(self.files))
        blocks = [
            _block("Files changed", files, room * _FILES_SHARE, counter),
            _block("Commands that failed", failures, room * _FAILURES_SHARE, counter),
            _block("URLs", urls, room * _URLS_SHARE, counter),
        ]
        text = "\n".join(filter(None, blocks))
        shown = shown | set(names_in(text))
        heading = "### Names, most used first\n"
        room -= counter.text(text + heading)
        names = take((n for n in self.names.ranked(focus) if n not in shown), room, counter, " ")
        return "\n".join(filter(None, [text, heading + " ".join(names) if names else ""]))


def take(pieces: Iterable[str], room: float, counter: Counter, joint: str = "\n") -> list[str]:
    """The first pieces that fit in `room` when they are joined."""
    taken = []
    for piece in pieces:
        room -= counter.fraction(joint + piece)
        if room < 0:
            break
        taken.append(piece)
    return taken


def _block(title: str, lines: Iterator[str], room: float, counter: Counter) -> str:
    heading = f"### {title}"
    taken = take(lines, room - counter.text(heading), counter)
    return "\n".join([heading, *taken]) if taken else ""


def _urls(text: str) -> list[str]:
    return [url.rstrip(".,;:!?") for url in _URL.findall(text)] if "://" in text else []


def _touch(table: dict[str, T], key: str, value: T) -> None:
    table.pop(key, None)
    table[key] = value


def _newest(table: dict[str, T]) -> dict[str, T]:
    return dict(list(table.items())[-_REMEMBERED_LINES:])
