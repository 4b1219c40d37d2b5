"""Making a session say what a file says: once for an import, and again as a followed log grows."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any
from zlib import crc32

from msgspec import to_builtins
from msgspec.structs import replace

from context_lsp import formats
from context_lsp.compaction.contract import Proposal
from context_lsp.core.calibration import Calibration, Report
from context_lsp.core.events import Calibrated, Matched
from context_lsp.core.request import Request
from context_lsp.core.transcript import Condensed, Reading, Said, Transcript
from context_lsp.core.view import Summary
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.setup import Setup
from context_lsp.sessions import checkpoints
from context_lsp.sessions.conversation import Conversation
from context_lsp.sessions.intake import read_arrivals, record_arrivals
from context_lsp.sessions.matching import keep_common_start
from context_lsp.store.database import encode

UNKNOWN_MODEL = "unknown"
_LARGE_WINDOW = 1_000_000
# A log that starts with more than this unaccounted for is taken to lack earlier messages too.
_LARGEST_HIDDEN_PROMPT = 50_000

Step = Said | Condensed


def setup_for(transcript: Transcript, given: Setup) -> Setup:
    """What the client gave, and the file's word for the rest."""
    same_model = given.model in (None, transcript.model)
    return replace(
        given,
        model=given.model or transcript.model or UNKNOWN_MODEL,
        format=transcript.format,
        window=given.window or (transcript.window if same_model else None),
        title=given.title or transcript.title,
    )


def large_enough(limits: dict[str, Any], transcript: Transcript, given: Setup) -> dict[str, Any]:
    """A model that read more than its listed window was running with a larger one."""
    read = transcript.reading.tokens if transcript.reading else 0
    if given.window or read <= limits.get("window", read):
        return limits
    window = -(-read // _LARGE_WINDOW) * _LARGE_WINDOW
    return limits | {"window": window, "window_source": "assumed"}


def split(transcript: Transcript, path: object) -> tuple[Request, list[Step]]:
    try:
        request = formats.split_body(transcript.format, transcript.body)
        key = formats.history_key(transcript.format)
        first = len(transcript.body.get(key) or ()) - len(request.history)
        for index, raw in enumerate(request.history, max(0, first)):
            formats.parse_message(transcript.format, raw, f"{key}[{index}]")
    except InvalidParamsError as error:
        problem = str(error).removeprefix("body.")
        raise RequestFailedError("unreadableFile", f"{path}: {problem}") from None
    return request, [*map(Said, request.history), *transcript.steps]


def checksums(steps: Sequence[Step], known: dict[int, tuple[Step, int]]) -> list[int]:
    """`known` holds those of the last call by identity, since a log's steps mostly stay."""
    found = {
        id(step): known.get(id(step)) or (step, crc32(encode(to_builtins(step)).encode()))
        for step in steps
    }
    known.clear()
    known.update(found)
    return [found[id(step)][1] for step in steps]


def mirror(
    conversation: Conversation,
    transcript: Transcript,
    steps: Sequence[Step],
    sums: Sequence[int] | None,
) -> None:
    """With `sums`, the steps that the session has already are kept."""
    kept = keep_common_start(conversation, sums) if sums is not None else 0
    made = [entry_id for _, entry_id in conversation.state.matched[:kept]]
    reading = transcript.reading
    if reading:
        # The reading is taken before any later compaction changes what it was a reading of.
        later = (i for i in range(reading.steps, len(steps)) if isinstance(steps[i], Condensed))
        stop = next(later, len(steps))
        if kept <= stop:
            made += _add_steps(conversation, steps[kept:stop], transcript.source)
            lasting = _hidden_from_the_start(conversation, transcript.first_reading, steps)
            _calibrate(conversation, reading, made[reading.steps :], lasting)
    elif conversation.state.calibration:
        conversation.record(Calibrated(None))
    made += _add_steps(conversation, steps[len(made) :], transcript.source)
    if sums is not None and (kept < len(sums) or kept < len(conversation.state.matched)):
        conversation.record(Matched(kept, list(zip(sums[kept:], made[kept:], strict=True))))
    conversation.render()


def _add_steps(conversation: Conversation, steps: Sequence[Step], source: str) -> list[int]:
    """For each step, the entry that it became, or 0 for a checkpoint."""
    made: list[int] = []
    for _, group in groupby(steps, key=type):
        run = list(group)
        made += _add_messages(conversation, [step for step in run if isinstance(step, Said)])
        made += [_add_compaction(conversation, s, source) for s in run if isinstance(s, Condensed)]
    return made


def _add_messages(conversation: Conversation, said: Sequence[Said]) -> list[int]:
    if not said:
        return []
    arrivals = read_arrivals(
        conversation.state.setup.format, [step.raw for step in said], "messages"
    )
    # A file records what was sent, so nothing in it is offloaded.
    return record_arrivals(conversation, arrivals, offload=False)


def _add_compaction(conversation: Conversation, step: Condensed, source: str) -> int:
    state = conversation.state
    if not state.ids:
        [entry_id] = _add_messages(conversation, [Said({"role": "user", "content": step.summary})])
        return entry_id
    summary = Summary(state.ids[0], state.last_id, step.summary)
    proposal = Proposal((summary,), f"Compacted by {source}", source)
    checkpoint = checkpoints.drafted(
        conversation, proposal, "threshold" if step.automatic else "manual"
    )
    before, after = step.tokens_before, step.tokens_after
    checkpoints.record(
        conversation,
        replace(
            checkpoint,
            tokens_before=before or checkpoint.tokens_before,
            tokens_after=after or checkpoint.tokens_after,
        ),
    )
    return 0


def _hidden_from_the_start(
    conversation: Conversation, first: Reading | None, steps: Sequence[Step]
) -> int:
    said = [step.raw for step in steps[: first.steps if first else 0] if isinstance(step, Said)]
    if first is None or len(said) < first.steps:
        return _LARGEST_HIDDEN_PROMPT
    format, counter = conversation.state.setup.format, conversation.renderer.counter
    held = sum(counter.weigh(formats.parse_message(format, raw)).tokens for raw in said)
    fixed = sum(item.tokens for item in conversation.renderer.fixed_items)
    return min(_LARGEST_HIDDEN_PROMPT, first.tokens - held - fixed)


def _calibrate(
    conversation: Conversation, reading: Reading, later_ids: Sequence[int], lasting: int
) -> None:
    state, renderer = conversation.state, conversation.renderer
    later = set(later_ids)
    items = [item for item in conversation.items() if item.entry_id not in later]
    counted = renderer.count(renderer.render(items), 0)
    last_id = max((item.last_id for item in items), default=0)
    report = Report(reading.tokens, counted.fixed + counted.messages, conversation.epoch, last_id)
    calibration = Calibration(
        report, hidden_tools=reading.tool_tokens, reported=reading.reported, lasting=lasting
    )
    if calibration != state.calibration:
        conversation.record(Calibrated(calibration))
