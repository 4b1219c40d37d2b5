"""Which result answers which call, and where a history may therefore be cut.

A result names its call by id. Gemini and Ollama may give only the function's name, or nothing.
Ids are reused by some servers, so a result always looks for the newest call that is still open.
A partial result leaves its call open for more, by its id alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from context_lsp.core.message import Call, Message, Other, Reasoning, Result, Text
from context_lsp.formats.base import REFERENCE

Position = tuple[int, int]
"""The index of a message, and of a part in it."""


class Pairing(Struct, frozen=True):
    # From each result to its call.
    answers: dict[Position, Position]
    unanswered: list[Position]
    orphans: list[Position]
    # Those of `answers` that follow a partial result of the same call.
    follow_ups: set[Position]


def pair_calls(messages: Sequence[Message]) -> Pairing:
    matcher = _Matcher()
    results: list[tuple[Position, Result]] = []
    is_running = False
    for index, message in enumerate(messages):
        if results and (message.role != "tool" or is_running):
            matcher.answer(results)
            results = []
        is_running = False
        for number, part in enumerate(message.parts):
            if type(part) is Call:
                matcher.open((index, number), part)
            elif type(part) is Result:
                results.append(((index, number), part))
                is_running |= part.is_partial
    matcher.answer(results)
    return Pairing(
        matcher.answers, list(matcher.waiting), sorted(matcher.orphans), matcher.follow_ups
    )


def legal_cuts(messages: Sequence[Message]) -> list[int]:
    """Each `i` at which `messages[:i]` may be summarized away and `messages[i:]` kept."""
    pairing = pair_calls(messages)
    changes = [0] * (len(messages) + 2)
    spans = [(call, result) for (result, _), (call, _) in pairing.answers.items()]
    starts: dict[str, int] = {}
    for index, message in enumerate(messages):
        if message.role == "user" and not message.links:
            # Some servers reuse their ids.
            starts.clear()
        spans += [(starts.setdefault(link, index), index) for link in message.links]
    spans += _stored_calls(messages, {index for index, _ in pairing.orphans})
    for first, last in spans:
        changes[first + 1] += 1
        changes[last + 1] -= 1
    crossing = list(accumulate(changes))
    return [
        cut
        for cut in range(_settled(messages, pairing) + 1)
        if not crossing[cut] and not _inside_step(messages, cut)
    ]


def is_lone_reasoning(message: Message) -> bool:
    return bool(message.parts) and all(type(part) is Reasoning for part in message.parts)


def is_reference(message: Message) -> bool:
    return any(type(part) is Other and part.kind == REFERENCE for part in message.parts)


def _stored_calls(messages: Sequence[Message], orphans: set[int]) -> Iterator[tuple[int, int]]:
    """A result with no call may answer any reference in the reply before it."""
    first = None
    for index, message in enumerate(messages if orphans else ()):
        if message.role == "user" or (
            message.role == "assistant" and index and messages[index - 1].role == "tool"
        ):
            first = None
        if first is None and is_reference(message):
            first = index
        elif first is not None and index in orphans:
            yield first, index


def _settled(messages: Sequence[Message], pairing: Pairing) -> int:
    """How many messages come before a last step that is still under way."""
    end = len(messages)
    if messages and is_lone_reasoning(messages[-1]):
        return end - 1
    while end and messages[end - 1].role in ("tool", "system"):
        end -= 1
    start = end
    while start and messages[start - 1].role in ("assistant", "tool"):
        start -= 1
        if messages[start].role == "tool":
            break
    pending = [index for index, _ in pairing.unanswered if start <= index < end]
    return min(pending, default=len(messages))


def _inside_step(messages: Sequence[Message], cut: int) -> bool:
    """Responses spreads one reply over several items. Two replies in a row may be parted."""
    if not 0 < cut < len(messages):
        return False
    before, after = messages[cut - 1], messages[cut]
    if before.role != "assistant" or after.role != "assistant":
        return False
    return not (
        any(type(part) is Text for part in before.parts)
        and any(type(part) in (Text, Reasoning) for part in after.parts)
    )


class _Matcher:
    def __init__(self) -> None:
        self.waiting: dict[Position, Call] = {}
        self.answers: dict[Position, Position] = {}
        self.orphans: list[Position] = []
        self.follow_ups: set[Position] = set()
        self._by_id: dict[str, list[Position]] = {}
        # By id, the calls whose last result was partial.
        self._running: dict[str, Position] = {}

    def open(self, position: Position, call: Call) -> None:
        self.waiting[position] = call
        if call.id:
            self._running.pop(call.id, None)
            self._by_id.setdefault(call.id, []).append(position)

    def answer(self, results: list[tuple[Position, Result]]) -> None:
        """Match results that came one after another: by id, then by name, then by order."""
        if len(results) == 1 and self._answer_last(*results[0]):
            return
        by_id: dict[str, list[Position]] = {}
        by_name: dict[tuple[str, bool], list[Position]] = {}
        for position, result in results:
            if result.is_unasked:
                self.orphans.append(position)
            elif result.call_id in self._running:
                self.answers[position] = self._running.pop(result.call_id)
                self.follow_ups.add(position)
            elif result.call_id in self._by_id:
                by_id.setdefault(result.call_id, []).append(position)
            else:
                by_name.setdefault((result.name, bool(result.call_id)), []).append(position)
        for call_id, positions in by_id.items():
            calls = self._by_id[call_id]
            while calls and calls[-1] not in self.waiting:
                calls.pop()
            self._match(positions, (call for call in reversed(calls) if call in self.waiting))
        for (name, has_id), positions in sorted(by_name.items(), reverse=True):
            fitting = (
                position
                for position, call in reversed(self.waiting.items())
                if name in ("", call.name) and not (has_id and call.id)
            )
            self._match(positions, fitting)
        for position, result in results:
            if result.is_partial and position in self.answers:
                self._running[result.call_id] = self.answers[position]

    def _answer_last(self, position: Position, result: Result) -> bool:
        """The usual case, which needs no search: the only call that waits gets its result."""
        is_usual = not (result.is_unasked or result.is_partial or self._running)
        if not (is_usual and result.call_id and len(self.waiting) == 1):
            return False
        [(place, call)] = self.waiting.items()
        if call.id != result.call_id:
            return False
        self.answers[position] = place
        del self.waiting[place]
        return True

    def _match(self, results: list[Position], newest_first: Iterable[Position]) -> None:
        """Go back by whole messages until there are calls enough, and answer those in order."""
        calls: list[Position] = []
        for call in newest_first:
            if len(calls) >= len(results) and call[0] != calls[-1][0]:
                break
            calls.append(call)
        for result, call in zip(results, reversed(calls), strict=False):
            self.answers[result] = call
            del self.waiting[call]
        self.orphans += results[len(calls) :]
