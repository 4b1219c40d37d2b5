"""Putting a view into one format, with every call answered at once and no result astray.

What needs no change stays the very same object. Each decision rests only on the messages up to
the one at hand, and on the results of its calls, so a longer view extends a shorter one.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from context_lsp.core.message import Call, Media, Message, Other, Part, Reasoning, Result, Text
from context_lsp.core.request import Line
from context_lsp.core.view import Item
from context_lsp.formats.base import Format
from context_lsp.formats.fields import json_text
from context_lsp.formats.pairing import Position, pair_calls
from context_lsp.formats.table import format_named
from context_lsp.formats.writer import is_blank
from context_lsp.protocol.wire import Json

INTERRUPTED = "[The tool call was interrupted before it gave a result.]"

# The strictest of the providers' rules, for ids that cross from one to another.
_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


def arrange_steps(format: Format, items: Sequence[Item]) -> list[Line]:
    return list(_Arranger(format, items).lines())


def replace_parts(format: str, raw: Json, message: Message, texts: Mapping[int, str]) -> Json:
    """Show other text for some parts. A call stays a call, and a result a result."""
    changes = {index: _showing(message.parts[index], text) for index, text in texts.items()}
    return format_named(format).edit(raw, message, changes)


def _showing(part: Part, text: str) -> Part:
    if isinstance(part, Result):
        return replace(part, text=text, media=())
    if isinstance(part, Call):
        return replace(part, arguments=json_text({"omitted": text}))
    return Text(text)


class _Arranger:
    def __init__(self, format: Format, items: Sequence[Item]) -> None:
        self._format = format
        self._items = items
        self._answers = pair_calls([item.message for item in items]).answers
        self._results = {call: result for result, call in self._answers.items()}
        self._ids: dict[Position, str] = {}
        self._taken: set[str] = set()
        # Messages that have already been sent whole, as the results of a step.
        self._sent: set[int] = set()
        # A result that came late changed the history under every reply before this index.
        self._shaken_until = 0

    def lines(self) -> Iterator[Line]:
        start = 0
        while start < len(self._items):
            if self._items[start].message.role != "assistant":
                if start not in self._sent:
                    yield from self._without_answers(start)
                start += 1
                continue
            end = start + 1
            while end < len(self._items) and self._is_spread(end - 1) and self._is_spread(end):
                end += 1
            yield from self._step(range(start, end))
            start = end

    def _is_spread(self, index: int) -> bool:
        item = self._items[index]
        return item.message.role == "assistant" and format_named(item.format).spreads_replies

    def _step(self, reply: range) -> Iterator[Line]:
        calls = [
            (index, number)
            for index in reply
            for number, part in enumerate(self._items[index].message.parts)
            if type(part) is Call
        ]
        for position in calls:
            self._ids[position] = self._unique_id(position)
        if self._is_native(reply[0]):
            yield from self._native_reply(reply)
        else:
            parts = (
                self._named(part, (index, number))
                for index in reply
                for number, part in enumerate(self._items[index].message.parts)
            )
            yield from self._format.written(Message("assistant", _portable(tuple(parts))))
        if calls:
            yield from self._results_of(calls)

    def _native_reply(self, reply: range) -> Iterator[Line]:
        cut_loose = reply[0] > 0 and self._items[reply[0] - 1].summary is not None
        for index in reply:
            item = self._items[index]
            unsigned = self._format.binds_thinking and (item.stale or index < self._shaken_until)
            changes: dict[int, Part | None] = {}
            for number, part in enumerate(item.message.parts):
                if type(part) is Reasoning:
                    cut_loose = False
                    if unsigned:
                        changes[number] = None
                elif (named := self._named(part, (index, number))) is not part:
                    changes[number] = named
            line = self._line(index)
            if cut_loose:
                line = replace(line, raw=self._format.without_reasoning_link(line.raw))
            yield from self._format.edited(line, changes)

    def _unique_id(self, position: Position) -> str:
        index, number = position
        call_id = self._call(position).id
        pattern = self._format.call_id if self._is_native(index) else _PORTABLE_ID
        if pattern and (call_id in self._taken or not pattern.fullmatch(call_id)):
            call_id = f"call_{self._items[index].entry_id}_{number}"
            while call_id in self._taken:
                call_id += "x"
        self._taken.add(call_id)
        return call_id

    def _named(self, part: Part, position: Position) -> Part:
        if not isinstance(part, Call) or (
            part.id == self._ids[position] and self._is_native(position[0])
        ):
            return part
        return Call(self._ids[position], part.name, part.arguments)

    def _results_of(self, calls: list[Position]) -> Iterator[Line]:
        places = [self._results[call] for call in calls if call in self._results]
        self._shaken_until = max([self._shaken_until, *(index for index, _ in places)])
        if len(places) == len(calls) and self._stand_as_they_are(places):
            for index, _ in groupby(sorted(places), key=lambda place: place[0]):
                self._sent.add(index)
                yield self._line(index)
            return
        lines: list[Line] = []
        media: list[Media] = []
        for call in calls:
            lines += self._result_line(call, media)
        yield from [self._format.joined(lines)] if self._format.joins_results else lines
        yield from self._format.written(Message("user", tuple(media)))

    def _stand_as_they_are(self, places: list[Position]) -> bool:
        for place in places:
            call = self._answers[place]
            if not (self._is_native(place[0]) and self._is_native(call[0])):
                return False
            if self._ids[call] != self._call(call).id:
                return False
        if not self._format.joins_results:
            return True
        message = self._items[places[0][0]].message
        first_ones = message.parts[: len(places)] if self._format.results_come_first else ()
        return (
            len({index for index, _ in places}) == 1
            and len(message.results) == len(places)
            and all(type(part) is Result for part in first_ones)
        )

    def _result_line(self, call: Position, media: list[Media]) -> list[Line]:
        """The one result of `call`. Pictures that a result cannot hold here go into `media`."""
        call_id, name = self._ids[call], self._call(call).name
        place = self._results.get(call)
        if place is None:
            result = Result(call_id, INTERRUPTED, name, is_error=True)
        else:
            parts = self._items[place[0]].message.parts
            found = parts[place[1]]
            assert isinstance(found, Result)
            result = replace(found, call_id=call_id, name=name)
            if self._is_native(place[0]) and self._is_native(call[0]):
                changes = {number: None for number in range(len(parts)) if number != place[1]}
                renamed = {place[1]: result} if call_id != found.call_id else {}
                return self._format.edited(self._line(place[0]), {**changes, **renamed})
        if not self._format.results_hold_media:
            media += result.media
        if self._is_native(call[0]):
            raws = self._format.write_result(result, self._items[call[0]].raw)
            return list(map(self._format.line, raws))
        return self._format.written(Message("tool", (result,)))

    def _without_answers(self, index: int) -> list[Line]:
        """What is left of a message once its results have gone to their calls."""
        message = self._items[index].message
        if message.role != "tool" and self._is_native(index):
            return [self._line(index)]
        parts: list[Part] = []
        for number, part in enumerate(message.parts):
            if not isinstance(part, Result):
                parts.append(part)
            elif (index, number) not in self._answers:
                whose = part.name or "an earlier tool call"
                parts += [Text(f"[Result of {whose}]\n{part.text}"), *part.media]
        role = "user" if message.role == "tool" else message.role
        return self._format.written(Message(role, _portable(tuple(parts))))

    def _is_native(self, index: int) -> bool:
        return self._items[index].format == self._format.name

    def _line(self, index: int) -> Line:
        item = self._items[index]
        return Line(item.raw, item.message, item.weight)

    def _call(self, position: Position) -> Call:
        call = self._items[position[0]].message.parts[position[1]]
        assert isinstance(call, Call)
        return call


def _portable(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """The parts that mean something to another provider, with the calls last."""
    kept = (
        Text(part.text) if isinstance(part, Other) else part
        for part in parts
        if type(part) is not Reasoning
    )
    return tuple(sorted((p for p in kept if not is_blank(p)), key=lambda p: type(p) is Call))
