"""Recognising the error with which a provider refuses a prompt that is too long."""

import re

from msgspec import Struct

from context_lsp.providers.complaints import complaint


class Overflow(Struct, frozen=True):
    # The real window, where the error gives one that can be trusted.
    limit: int | None = None
    # The provider's count of the input alone, without the output that was asked for.
    prompt_tokens: int | None = None
    # How far over it was, where the error gives that instead.
    excess: int | None = None


def _patterns(*wordings: str) -> list[re.Pattern[str]]:
    """In a wording, `#` is the figure to read and `~` is one to pass over."""
    figure = r"\d{1,3}(?:,\d{3}){1,4}|\d{1,15}"
    return [
        re.compile(wording.replace("#", f"({figure})").replace("~", f"(?:{figure})"), re.IGNORECASE)
        for wording in wordings
    ]


_OVERFLOW = _patterns(
    r"context_length_exceeded|exceed_context_size|context_window_exceeded|max_prompt_tokens_exceeded",
    r"request_too_large",
    r"(?:prompt|input)(?: \([^)]{1,40}\))? (?:is )?too long",
    r"maximum (?:context|prompt) length",
    r"(?:exceeds?|exceeded|longer than|greater than) (?:[\w']{1,20} ){0,4}"
    r"(?:context (?:window|length|size|limit)|model length)",
    r"context (?:window|length|size) (?:exceed|has been exceeded|of only)",
    r"(?:input|prompt) tokens? (?:count )?(?:of )?(?:\(?~\)? )?exceeds? the",
    r"exceeded model token limit|message exceeds token limit",
    r"reduce the length of the (?:input )?messages",
)
# Some of these also ask for a shorter prompt, but the window is not at fault.
_RATE_LIMIT = _patterns(r"rate.?limit|quota|tokens per (?:min|day)")
_LIMIT = _patterns(
    r"n_ctx\W{1,5}#",
    r"maximum (?:context|prompt|model) length (?:is |of |\()#",
    r"context (?:size|length|window) (?:of (?:only )?|\()#",
    r"tokens > # maximum",
    r"context limit: ~ \+ ~ > #",
    r"tokens allowed \(?#",
    r"exceeds? (?:the )?(?:configured )?limit of #",
    r"model token limit: #",
    r"model with # maximum context",
)
# Some vLLM releases print the window less `max_tokens` in this wording.
_FALSE_LIMIT = _patterns(r"However, your request has ~ input tokens")
_PROMPT = _patterns(
    r"n_prompt_tokens\W{1,5}#",
    r"too long: # tokens",
    r"context limit: # \+",
    r"token count (?:of |\()#",
    r"(?:resulted in|request has|(?:request|prompt) contains) # (?:input )?tokens",
    r"request has # input",
    r"(?:request|prompt) \(# tokens",
)
_REQUESTED = _patterns(r"you requested (?:about )?# tokens")
_OUTPUT = _patterns(r"# (?:in|for) the (?:completion|output)")
_EXCESS = _patterns(r"context length by # tokens")


def read_overflow(status: int | None, body: object) -> Overflow | None:
    """Read an error's body, given as JSON, JSON text or plain text. `None` for another kind."""
    text = complaint(body)
    if status == 429 or _says(_RATE_LIMIT, text):
        return None
    if status != 413 and not _says(_OVERFLOW, text):
        return None
    prompt_tokens = _figure(_PROMPT, text)
    if prompt_tokens is None and (requested := _figure(_REQUESTED, text)):
        prompt_tokens = max(0, requested - (_figure(_OUTPUT, text) or 0)) or None
    limit = None if _says(_FALSE_LIMIT, text) else _figure(_LIMIT, text)
    return Overflow(limit, prompt_tokens, _figure(_EXCESS, text))


def _says(patterns: list[re.Pattern[str]], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _figure(patterns: list[re.Pattern[str]], text: str) -> int | None:
    for pattern in patterns:
        if found := pattern.search(text):
            return int(found[1].replace(",", "")) or None
    return None
