"""How much a session's model takes: as it is looked up, and as a refusal teaches."""

from typing import Any

from msgspec.structs import replace

from context_lsp.core.stored_setup import StoredSetup, WindowSource
from context_lsp.counting import lookup_model
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.setup import Endpoint, Rejected, Setup
from context_lsp.providers import SecretSource
from context_lsp.sessions.configure import record_setup
from context_lsp.sessions.conversation import Conversation
from context_lsp.sessions.usage import calibrate, prepared_body

ASSUMED_WINDOW = 128_000
_SMALLEST_GUESS = 1024


async def find_limits(
    old: StoredSetup, setup: Setup, secrets: SecretSource, assume: bool = False
) -> dict[str, Any]:
    """The fields of `StoredSetup` that say which model it is, and how much that takes."""
    model = setup.model or old.model
    if model == old.model and setup.endpoint in (None, old.endpoint):
        limits: dict[str, Any] = {"max_output": setup.max_output or old.max_output}
        is_guess = old.window_source in ("assumed", "learned")
        if setup.window and (setup.window != old.window or is_guess):
            limits |= {"window": setup.window, "window_source": "given"}
        return limits
    listed = lookup_model(model)
    window, max_output = setup.window, listed.max_output if listed else None
    source: WindowSource = "given"
    if model == old.model:
        max_output = old.max_output
        window = window or (old.window if old.window_source == "given" else None)
    if setup.endpoint:
        from context_lsp.providers.windows import is_local

        if is_local(setup.endpoint):
            listed = None
        if not window and (asked := await _ask(setup.endpoint, model, secrets, bool(listed))):
            window, source, max_output = asked[0], "endpoint", asked[1] or max_output
    if not window and listed:
        window, source = listed.window, "catalogue"
    if not window and assume:
        window, source = ASSUMED_WINDOW, "assumed"
    if not window:
        raise RequestFailedError(
            "unknownModel",
            f"The window of {model[:200]!r} is not known. Give `window`, or an `endpoint` that "
            "tells it.",
        )
    return {
        "model": model,
        "window": window,
        "window_source": source,
        "max_output": setup.max_output or max_output,
        "endpoint": setup.endpoint,
    }


def max_output(conversation: Conversation) -> int:
    setup = conversation.state.setup
    room = setup.window - conversation.size().used
    return min(setup.max_output or room, room)


def learn_from_refusal(conversation: Conversation, rejected: Rejected) -> int | None:
    """Our count of the refused body; `None` if its size was not why."""
    from context_lsp.providers.overflow import read_overflow

    conversation.check_writable()
    body = prepared_body(conversation, rejected.prepare_id, "rejected.prepareId")
    overflow = read_overflow(rejected.status, rejected.body)
    setup = conversation.state.setup
    if overflow is None:
        return None
    if body.model != setup.model:
        return 2**53
    window = overflow.limit
    # 413 is about bytes, and says nothing of the window.
    if window is None and rejected.status != 413:
        size = overflow.prompt_tokens or conversation.size().scale.up(body.estimate)
        guess = size - overflow.excess if overflow.excess else size * 9 // 10
        window = max(guess, 2 * conversation.fixed_tokens(), _SMALLEST_GUESS)
    if window and window < setup.window:
        record_setup(conversation, replace(setup, window=window, window_source="learned"))
    # A count far beyond ours is of some other request, and would only mislead the gauge.
    if overflow.prompt_tokens and overflow.prompt_tokens < 4 * body.estimate + _SMALLEST_GUESS:
        calibrate(conversation, body, overflow.prompt_tokens)
    return body.estimate


async def _ask(
    endpoint: Endpoint, model: str, secrets: SecretSource, listed: bool
) -> tuple[int, int | None] | None:
    from context_lsp.providers.windows import ask_window

    try:
        limits = await ask_window(endpoint, model, secrets)
    except RequestFailedError:
        if not listed:
            raise
        return None
    return (limits.window, limits.max_output) if limits else None
