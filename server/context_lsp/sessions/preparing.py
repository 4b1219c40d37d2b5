"""`context/prepare`: a body that is valid and fits, and what a provider's refusal teaches."""

from msgspec.structs import replace

from context_lsp.core.calibration import Report
from context_lsp.core.events import Prepared
from context_lsp.core.request import Rendering
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.results import Notice, PrepareResult
from context_lsp.protocol.setup import Rejected
from context_lsp.sessions.appending import calibrate, prepared_body
from context_lsp.sessions.compactor import Compactor, Job, OvertakenError
from context_lsp.sessions.configuring import change_to
from context_lsp.sessions.gauge import fixed_tokens
from context_lsp.sessions.session import Session

_SMALLEST_GUESS = 1024
_NOT_OVERFLOW = Notice(
    code="notOverflow",
    message="The provider's error is not about the size of the request, so the body is unchanged.",
)


async def prepare(compactor: Compactor, rejected: Rejected | None) -> PrepareResult:
    session = compactor.session
    # Our count of a body that the provider refused: the next must be smaller.
    refused: int | None = None
    chain_is_done = False

    def is_too_large() -> bool:
        reading = session.reading()
        too_long = refused is not None and reading.estimate >= refused
        return too_long or reading.used > session.frame.budget.block_at

    if rejected:
        async with session.lock:
            session.refresh()
            session.check_writable()
            refused = _learn(session, rejected)
    while True:
        async with session.lock:
            revision = session.state.revision
            with session.writing():
                session.check_writable()
                rendering = session.settle()
                chains = not chain_is_done and compactor.has_chain_work()
                ready = not chains and not is_too_large()
                prepare_id = _hand_out(session) if ready else ""
            if ready:
                compactor.start_if_due()
                changed = rejected or session.state.revision != revision
                result = _result(compactor, rendering, prepare_id, bool(changed))
                if rejected and refused is None:
                    result.breakdown.warnings.append(_NOT_OVERFLOW)
                return result
            seen = session.state.revision
        try:
            if chains:
                await compactor.run(Job("chain"), compactor.has_chain_work)
                chain_is_done = True
                continue
            if session.frame.policy.auto_compact:
                job = Job("threshold" if refused is None else "overflow")
                await compactor.run(job, is_too_large)
        except OvertakenError:
            continue
        if session.state.revision == seen:
            raise _full(session)


def _hand_out(session: Session) -> str:
    state = session.state
    body = Prepared(state.config.model, session.epoch, state.last_id, session.reading().estimate)
    if state.prepared.get(state.last_prepared) != body:
        session.record(body)
    return str(state.last_prepared)


def _result(
    compactor: Compactor, rendering: Rendering, prepare_id: str, changed: bool
) -> PrepareResult:
    breakdown = compactor.announce() if changed else compactor.breakdown()
    room = breakdown.window - breakdown.used
    return PrepareResult(
        body=rendering.body,
        prepare_id=prepare_id,
        max_output_tokens=min(compactor.session.state.config.max_output or room, room),
        breakdown=breakdown,
    )


def _learn(session: Session, rejected: Rejected) -> int | None:
    """Our count of the refused body; `None` if its size was not why."""
    from context_lsp.providers.overflow import read_overflow

    body = prepared_body(session, rejected.prepare_id, "rejected.prepareId")
    overflow = read_overflow(rejected.status, rejected.body)
    config = session.state.config
    if overflow is None:
        return None
    if body.model != config.model:
        return 2**53
    window = overflow.limit
    # 413 is about bytes, and says nothing of the window.
    if window is None and rejected.status != 413:
        size = overflow.prompt_tokens or session.reading().scale.up(body.estimate)
        guess = size - overflow.excess if overflow.excess else size * 9 // 10
        window = max(guess, 2 * fixed_tokens(session), _SMALLEST_GUESS)
    with session.writing():
        if window and window < config.window:
            learned = replace(config, window=window, window_source="learned")
            if change := change_to(config, learned):
                session.record(change)
        # A count far beyond ours is of some other request, and would only mislead the gauge.
        if overflow.prompt_tokens and overflow.prompt_tokens < 4 * body.estimate + _SMALLEST_GUESS:
            report = Report(overflow.prompt_tokens, body.estimate, body.epoch, body.last_id)
            calibrate(session, report)
    return body.estimate


def _full(session: Session) -> RequestFailedError:
    used, block_at = session.reading().used, session.frame.budget.block_at
    advice = (
        "Compaction cannot free enough: remove tools, instructions or pins, or use a larger model."
        if session.frame.policy.auto_compact
        else "Compact it, or turn `autoCompact` on."
    )
    limit = f"at most {block_at:,} fit" if used > block_at else "the provider refused it"
    return RequestFailedError(
        "contextFull", f"The request takes {used:,} tokens, and {limit}. {advice}"
    )
