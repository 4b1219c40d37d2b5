"""Tool calls as lines of the record: what was run, and how it ended."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_lsp.analysis.calls import (
    changed_files,
    command_of,
    describe,
    error_line,
    one_line,
    printed_lines,
)
from context_lsp.analysis.reads import reads_of
from context_lsp.analysis.sentences import terms
from context_lsp.compaction.record.passages import Passage, Piece
from context_lsp.core.message import Call, Result
from context_lsp.core.view import Entry
from context_lsp.formats import pair_calls

_ARROW = " → "
_OUTCOME_LENGTH = 160
_STEPS_NAMED = 40
_OPEN_FAILURES = 20
_MISTYPED = re.compile("not found|no such|not exist|unknown|unrecognized|invalid|usage:")


class Step(NamedTuple):
    call: Call
    result: Result | None
    # The result's entry or, if there is none, the call's.
    entry_id: int


def steps_by_entry(entries: Sequence[Entry]) -> list[list[Step]]:
    """The calls of each entry, with their results."""
    answers = pair_calls([entry.message for entry in entries]).answers
    results = {call: result for result, call in answers.items()}

    def steps_of(index: int, entry: Entry) -> Iterator[Step]:
        for number, call in enumerate(entry.message.parts):
            if isinstance(call, Call):
                holder, place = results.get((index, number), (index, number))
                result = entries[holder].message.parts[place]
                yield Step(call, result if isinstance(result, Result) else None, entries[holder].id)

    return [list(steps_of(index, entry)) for index, entry in enumerate(entries)]


def step_passage(step: Step, weight: float, is_unread: bool) -> Passage:
    command = command_of(step.call)
    text = f"`{one_line(command, 120)}`" if command else describe(step.call)
    if step.result and (error := error_line(step.result)):
        # A refused edit or read is the model's slip, which it mends at once.
        piece = Piece(text + _ARROW + error, 0, max(weight, 0.5) if command else weight)
        return Passage(step.entry_id, "failure", [piece])
    if step.result and (outcome := _outcome(step.call, step.result.text, is_unread)):
        text += _ARROW + one_line(outcome, _OUTCOME_LENGTH)
    return Passage(step.entry_id, "step", [Piece(text, 0, weight)])


def _outcome(call: Call, output: str, is_unread: bool) -> str:
    """A short output, a command's last line, or the opening of what the model has not seen."""
    is_command = bool(command_of(call))
    # An edit's result says only that it was made.
    if not is_command and changed_files(call):
        return ""
    printed = " ".join(printed_lines(output[:2000]))
    if len(printed) <= _OUTCOME_LENGTH and len(output) <= 2000:
        return printed
    if is_command and not reads_of(call) and (lines := printed_lines(output[-500:])):
        return f"… {lines[-1]}"
    return printed if is_unread else ""


def tally(entry_id: int, steps: Sequence[Step], weight: float) -> Passage:
    """One line for a run of calls, so that it leaves a trace however little room there is."""
    counts = Counter(one_line(step.call.name, 40) for step in steps).most_common(6)
    listed = ", ".join(f"{name} ×{count}" for name, count in counts)
    text = f"From here to entry {steps[-1].entry_id}, {len(steps)} calls: {listed}"
    paths = (path for step in steps[-_STEPS_NAMED:] for path in changed_files(step.call))
    if changed := Counter(re.split(r"[/\\]", path)[-1] for path in paths).most_common(3):
        text += f", on {', '.join(name for name, _ in changed)}"
    return Passage(entry_id, "step", [Piece(text, 0, weight)])


def without_mended(passages: Sequence[Passage]) -> list[Passage]:
    """Without each failure that much the same call followed: only its last outcome holds."""
    failed: dict[int, set[str]] = {}
    mended = set()
    for index, passage in enumerate(passages):
        if passage.kind == "failure" or (failed and passage.kind == "step"):
            called = terms(passage.pieces[0].text.partition(_ARROW)[0])
            again = {
                i
                for i, each in failed.items()
                if 2 * len(each & called) >= len(each | called)
                and not _has_other_target(passages[i], passage)
            }
            mended |= again
            failed = {i: failed[i] for i in list(failed)[-_OPEN_FAILURES:] if i not in again}
            if passage.kind == "failure":
                failed[index] = called
    return [passage for index, passage in enumerate(passages) if index not in mended]


def _has_other_target(failure: Passage, later: Passage) -> bool:
    """That another file's tests pass mends nothing, unless the first name was mistyped."""
    command, _, error = failure.pieces[0].text.partition(_ARROW)
    one, other = command.split(), later.pieces[0].text.partition(_ARROW)[0].split()
    if len(one) != len(other) or one[0] != other[0] or _MISTYPED.search(error.lower()):
        return False
    differing = [word for word, then in zip(one, other, strict=True) if word != then]
    return len(differing) == 1 and not differing[0].startswith("-")
