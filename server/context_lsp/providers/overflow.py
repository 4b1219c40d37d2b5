"""Recognising the error with which a provider refuses a request for its size.

No list of sentences stays complete. So an error is judged by what it speaks of, then by its
figures beside our own count, and last by its status and how full the request was.
"""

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
    # The output that was asked for, where the error counts it in.
    output: int | None = None
    # Set if that alone was at fault: the most that the model writes, or 0 if it is not said.
    max_output: int | None = None
    max_images: int | None = None
    max_image_bytes: int | None = None
    # False if it is about bytes or pictures, or only may be about size.
    blames_window: bool = True


def _patterns(*wordings: str) -> list[re.Pattern[str]]:
    """In a wording, `#` is the figure to read and `~` is one to pass over."""
    figure = r"\d{1,3}(?:,\d{3}){1,4}|\d{1,15}"
    return [
        re.compile(wording.replace("#", f"({figure})").replace("~", f"(?:{figure})"), re.IGNORECASE)
        for wording in wordings
    ]


_NEAR = r"[^\n.;]{0,60}?"
_INPUT = (
    r"(?:context|prompt|\binputs?\b|input.(?:tokens|length)|conversation|tokens?.(?:limit|count)"
    r"|(?:total|number of) tokens|(?:sequence|model|messages?) (?:length|size)|max_seq_len"
    r"|max_model_len|messages (?:are|is))"
)
_TOO_MUCH = (
    r"(?:too.(?:long|large|big)|exceed|overflow|(?:longer|larger|greater) than|(?:not|n't) fit"
    r"|(?:limit|maximum|length) (?:was |has been )?reached|leaves no room|is full)"
)
_WITH_OUTPUT = r"(?:input|prompt)[^\n.]{0,30}(?:\+|\bplus|\band) ['`]?max[_ ]?\w{0,12}tokens"
_OVERFLOW = _patterns(
    _WITH_OUTPUT,
    _INPUT + _NEAR + _TOO_MUCH,
    _TOO_MUCH + _NEAR + _INPUT,
    r"(?:maximum|max) (?:context|prompt|input|sequence) (?:length|size|window)",
    r"context (?:window|length|size) of only|too many (?:\w+ ){0,2}tokens",
    r"reduce the (?:length|size) of (?:the|your) (?:input|messages|prompt)",
    r"range of input length",
    _INPUT + _NEAR + r"(?:less than|at most|no more than|up to) ~ tokens",
    r"(?:messages|prompt|inputs?) (?:must|should) (?:be|have) [a-z ]{0,20}~ tokens",
    # vLLM and others give the output whatever the input leaves.
    r"max_tokens must be at least 1, got -\d",
    r"(?:上下文|输入|提示词?|prompt|tokens?).{0,12}(?:超[长过出限]|过长|太长)",
    r"超[过出].{0,12}(?:上下文|长度)",
)
_BYTES = _patterns(
    r"request_too_large|(?:payload|entity|request|body)(?: size)? (?:is )?(?:too large|exceeds)",
    r"too many (?:\w+ ){0,2}bytes",
)
# Some of these also ask for a shorter prompt, but the window is not at fault.
_RATE_LIMIT = _patterns(
    r"rate.?limit|quota|tokens per (?:min|day)|throttl|please wait|credit|deadline|timed? ?out",
    r"\b(?:daily|hourly|weekly|monthly)\b",
)
# No limit on rates or accounts is worded so, whatever status a gateway gives it.
_UNMISTAKABLE = _patterns(
    r"context.(?:length|window).exceeded|maximum context length is|prompt is too long"
    r"|exceeds? (?:the |this )?(?:model's |available )?context (?:window|length|size)"
)
# One field that is too long is no matter of the window, whatever its name.
_ONE_FIELD = _patterns(r"string_above_max_length|(?:string|array) too long|cache_control")
_OTHER_CAUSE = _patterns(
    r"\brole|tool|function|signature|thinking|reasoning|schema|support|image|prefill|temperature",
    r"api.?key|auth|permission|billing|balance|policy|filter|safety|json|pars[ei]|model\b.*not",
    r"required|missing|unknown|unexpected|unrecognized|not (?:found|allowed|permitted)|empty",
    r"must|should",
)
# These compare amounts of tokens, of which none is the input's limit.
_OTHER_AMOUNT = _patterns(r"minimum|at least|too (?:small|short|few)|budget|afford")
_TOO_MANY_IMAGES = _patterns(
    r"images? > #",
    r"(?:at most|maximum of|more than|up to|limit of) # (?:image|picture)",
    r"(?:too many images|number of images|image count)[^\n]{0,80}?"
    r"(?:max\w*|limit|allowed|up to)\D{0,30}#",
    r"max data-uri per request\D{1,5}#",
)
_IMAGE_BYTES = _patterns(r"image exceeds[^\n]{0,60}> # bytes")
# Anthropic takes only small pictures in a request that has more than this many.
_MANY_IMAGES, _FEW_IMAGES = _patterns(r"many-image requests"), 20
_TOO_MANY_PARTS = _patterns(
    r"too (?:much media|many (?:images|pictures|files|pages|messages))",
    r"maximum of ~ PDF pages|(?:messages|input)'?: array too long",
)

_ALLOWANCE = r"max_?(?:completion_|output_?|new_)?tokens"
_ABOUT_ALLOWANCE = _patterns(
    _ALLOWANCE + r"[^\n]{0,60}?(?:too large|exceed|>|<=|less than|at most|range|should be|maximum)",
    rf"range of {_ALLOWANCE}|maximum tokens you requested",
)
_MOST_OUTPUT = _patterns(
    r"~ > #, which is the maximum",
    r"at most # (?:completion|output)",
    r"(?:should be|range of \w+ is) \[1, ?#\]",
    r"(?:less than or equal to|<=|at most|model limit of|maximum(?: value)? (?:of|is)) `?#",
)
_OUTPUT_BOUND = _patterns(r"to # \(exclusive")
_LIMIT = _patterns(
    r"n_ctx\W{1,5}#",
    r"maximum (?:allowed )?(?:context|prompt|model|input) length (?:is |of |\()#",
    r"context (?:size|length|window) (?:of (?:only )?|is |\()#",
    r"tokens > # maximum",
    r"context limit: ~ \+ ~ > #",
    r"tokens allowed \(?#",
    r"exceeds? (?:the )?(?:configured )?limit of #",
    r"model token limit: #",
    r"model with # maximum context",
    r"input length should be \[1, ?#\]",
    r"`max_new_tokens` must be <= #",
)
# Some vLLM releases print the window less `max_tokens` in this wording.
_FALSE_LIMIT = _patterns(r"However, your request has ~ input tokens")
_PROMPT = _patterns(
    r"n_prompt_tokens\W{1,5}#",
    r"too long: # tokens",
    r"context limit: # \+",
    r"token count (?:of |\()#",
    r"(?:resulted in|(?:request|prompt) (?:contains|has)(?: at least)?) # (?:input )?tokens",
    r"request has # input",
    r"(?:request|prompt|input) \(# tokens",
    r"# (?:`inputs` tokens|tokens from the input)",
)
_REQUESTED = _patterns(r"you requested (?:about |a total of )?# tokens")
_OUTPUT = _patterns(
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"context limit: ~ \+ #",
    r"tokens'? is too large: #",
    r"requested # output tokens",
    r"# `max_new_tokens`",
    r"max tokens \(#",
)
_EXCESS = _patterns(r"(?:context length|exceeded|too long) by # tokens")
# Not a part of an id, a date or a version, and not a size in bytes or a time.
[_ANY_FIGURE] = _patterns(r"(?<![\w.,/-])#(?![\w/-]|[.,]\d| ?(?:bytes|char|[kmg]i?b|ms\b))")
# MiniMax ends each message with the error's number.
_ERROR_NUMBER = re.compile(r"^code: .*|\(\d{4}\)$", re.MULTILINE)
_TOKEN_WORDS = _patterns(r"token|conte[xs]t|kontext|length|トークン|토큰|токен|长度")
_SMALLEST_WINDOW = 500
_NEARLY_FULL = 0.7
_NEVER_ABOUT_SIZE = (401, 402, 403, 404, 408, 429, 529)


def read_overflow(
    status: int | None, body: object, tokens: int = 0, window: int = 0
) -> Overflow | None:
    """Read an error's body, given as JSON, JSON text or plain text. `None` for another kind.

    `tokens` is our count of the request, and `window` what we took the window to be.
    """
    text = complaint(body)
    is_refused_anyway = status in _NEVER_ABOUT_SIZE or _says(_RATE_LIMIT, text)
    if is_refused_anyway and not _says(_UNMISTAKABLE, text):
        return None
    if found := _about_parts(text) or _about_output(text) or _about_bytes(status, text, tokens):
        return found
    # Words such as "input" and "too large" are in other errors too.
    is_about_tokens = _says(_TOKEN_WORDS, text)
    has_other_cause = _says(_OTHER_CAUSE, text)
    if _says(_ONE_FIELD, text) or (has_other_cause and not is_about_tokens):
        return None
    fitting = _by_figures(text, tokens)
    if _says(_OVERFLOW, text):
        stated = _stated(text)
        return fitting if fitting and stated == Overflow() else stated
    if _says(_OTHER_AMOUNT, text):
        return None
    # Figures are the better sign, the more of these there are beside them.
    signs = is_about_tokens + (not has_other_cause and (status or 400) < 500)
    if fitting and signs + bool(fitting.prompt_tokens) >= 2:
        return fitting
    if has_other_cause:
        return None
    is_full = window and tokens >= _NEARLY_FULL * window
    return Overflow(blames_window=False) if is_full and status in (400, 422) else None


def _about_parts(text: str) -> Overflow | None:
    images = _FEW_IMAGES if _says(_MANY_IMAGES, text) else _figure(_TOO_MANY_IMAGES, text)
    size = _figure(_IMAGE_BYTES, text)
    if images or size or _says(_TOO_MANY_PARTS, text):
        return Overflow(max_images=images, max_image_bytes=size, blames_window=False)
    return None


def _about_output(text: str) -> Overflow | None:
    """If the allowance alone is at fault, whatever the input."""
    stated = _stated(text)
    names_input = stated.limit or stated.prompt_tokens or re.search(_WITH_OUTPUT, text, re.I)
    if names_input or not _says(_ABOUT_ALLOWANCE, text):
        return None
    bound = _figure(_OUTPUT_BOUND, text)
    most = bound - 1 if bound else _figure(_MOST_OUTPUT, text)
    if not most and (_says(_OVERFLOW, text) or _says(_OTHER_CAUSE, text)):
        return None
    return Overflow(max_output=most or 0, blames_window=False)


def _about_bytes(status: int | None, text: str, tokens: int) -> Overflow | None:
    """Some servers answer 413 to too many tokens, and then give the limit."""
    if status != 413 and (not _says(_BYTES, text) or _says(_TOKEN_WORDS, text)):
        return None
    if (stated := _stated(text)).limit:
        return stated
    return ("token" in text and _by_figures(text, tokens)) or Overflow(blames_window=False)


def _stated(text: str) -> Overflow:
    output, prompt_tokens = _figure(_OUTPUT, text), _figure(_PROMPT, text)
    if prompt_tokens is None and (requested := _figure(_REQUESTED, text)):
        prompt_tokens = max(0, requested - (output or 0)) or None
    limit = _figure(_LIMIT, text)
    if limit and _says(_FALSE_LIMIT, text):
        return Overflow(prompt_tokens=prompt_tokens)
    return Overflow(limit, prompt_tokens, _figure(_EXCESS, text), output)


def _by_figures(text: str, tokens: int) -> Overflow | None:
    """A figure near our count is the provider's count, and the largest under that is the limit."""
    said = _ERROR_NUMBER.sub("", text)
    figures = {int(found.replace(",", "")) for found in _ANY_FIGURE.findall(said)}
    least = max(_SMALLEST_WINDOW, tokens / 20)
    near = sorted(figure for figure in figures if least <= figure <= 2 * tokens)
    if len(near) > 1 and near[-1] >= tokens / 2:
        return Overflow(near[-2], near[-1])
    # A lone figure at our count may be either.
    return Overflow(near[0]) if len(near) == 1 and near[0] < 0.9 * tokens else None


def _says(patterns: list[re.Pattern[str]], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)


def _figure(patterns: list[re.Pattern[str]], text: str) -> int | None:
    for pattern in patterns:
        if found := pattern.search(text):
            return int(found[1].replace(",", "")) or None
    return None
