"""`context/append`: messages, and the usage that came with them."""

from collections.abc import Collection, Sequence
from hashlib import sha256
from itertools import takewhile
from json import dumps

from msgspec.structs import replace

from context_lsp import formats
from context_lsp.core.calibration import Report, first_calibration
from context_lsp.core.events import Calibrated, Prepared
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.params import AppendParams
from context_lsp.sessions.configuring import change_to
from context_lsp.sessions.frame import RECALL
from context_lsp.sessions.gauge import fixed_tokens
from context_lsp.sessions.intake import Arrival, Intake, read_arrivals
from context_lsp.sessions.session import Session

# How far back the call of a large result is looked for.
_RECENT = 30


async def append(session: Session, params: AppendParams, recalled: Collection[int]) -> list[int]:
    """`recalled` has the hashes of pages that recall gave. Call it with the session's lock."""
    digest = ""
    if params.key is not None:
        digest = sha256(dumps(params.messages, sort_keys=True).encode()).hexdigest()[:32]
    while True:
        session.check_writable()
        if (ids := _repeated(session, params, digest)) is not None:
            return ids
        state, seen = session.state, session.state.seq
        arrivals = read_arrivals(state.config.format, params.messages, "messages")
        head = [] if state.ids else list(takewhile(lambda a: a.message.role == "system", arrivals))
        report = _report(session, params)
        intake = _intake(session, arrivals, recalled)
        batch = await intake.batch(arrivals[len(head) :], state.next_id)
        with session.writing():
            if session.state.seq != seen:
                # Another process wrote meanwhile.
                continue
            if head:
                _add_to_system_prompt(session, head)
            if report:
                calibrate(session, report)
            if batch.rows or params.key is not None:
                batch.record(session, params.key, digest)
            return batch.event.ids


def calibrate(session: Session, report: Report) -> None:
    earlier = session.state.calibration
    session.record(Calibrated(earlier.after(report) if earlier else first_calibration(report)))


def prepared_body(session: Session, prepare_id: str | None, field: str) -> Prepared:
    """The body that `prepare_id` names. By default the last one, or with none, the whole view."""
    state = session.state
    if prepare_id is None:
        current = Prepared(
            state.config.model, session.epoch, state.last_id, session.reading().estimate
        )
        return state.prepared.get(state.last_prepared, current)
    number = int(prepare_id) if prepare_id.isdecimal() and len(prepare_id) < 16 else 0
    if number not in state.prepared:
        raise InvalidParamsError(field, "names no body that was prepared in this session")
    return state.prepared[number]


def _repeated(session: Session, params: AppendParams, digest: str) -> list[int] | None:
    state = session.state
    if params.key is not None and (receipt := state.receipts.get(params.key)):
        if receipt.digest != digest:
            raise RequestFailedError(
                "conflict", "This `key` was already used for other messages. Use a new one."
            )
        return receipt.ids
    if params.after_id is not None and params.after_id != state.last_id:
        raise RequestFailedError(
            "conflict",
            f"`afterId` is {params.after_id}, but the last entry is {state.last_id}. Read the "
            "timeline, and append again.",
        )
    return None


def _report(session: Session, params: AppendParams) -> Report | None:
    if params.usage is None:
        return None
    config = session.state.config
    tokens = formats.read_usage(config.format, params.usage)
    body = prepared_body(session, params.prepare_id, "prepareId")
    if not tokens or tokens > config.window or body.model != config.model:
        return None
    return Report(tokens, body.estimate, body.epoch, body.last_id)


def _intake(session: Session, arrivals: Sequence[Arrival], recalled: Collection[int]) -> Intake:
    frame = session.frame
    room = frame.budget.block_at - fixed_tokens(session)
    calls: set[str] = set()
    least = min(frame.policy.large_output_bytes, room // 2)
    if any(each.message.role == "tool" and len(each.encoded) > least for each in arrivals):
        recent = session.entries(session.state.ids[-_RECENT:])
        calls = {c.id for entry in recent for c in entry.message.calls if c.name == RECALL}
    return Intake(
        frame, session.folder, room, lambda r: r.call_id in calls or hash(r.text) in recalled
    )


def _add_to_system_prompt(session: Session, head: Sequence[Arrival]) -> None:
    config = session.state.config
    native = formats.with_head_system(config.native, config.format, [each.raw for each in head])
    if change := change_to(config, replace(config, native=native)):
        session.record(change)
        session.settle()
