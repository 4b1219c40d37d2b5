"""Whether a failed request is worth sending again, and when."""

import json
import math
import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from context_lsp.providers.complaints import complaint

FIRST_BACKOFF_SECONDS = 0.5

_NEVER_CLEARS = re.compile(
    r"insufficient_quota|request too large|credit balance|billing_hard_limit", re.IGNORECASE
)
_PASSING = re.compile(r"overloaded|rate.?limit|server_error|try again", re.IGNORECASE)
_SPOKEN_DELAY = re.compile(r"(?:try again|retry) in (?:(\d{1,6})m(?=\d))?([\d.]{1,20})(ms|s)\b")
_GEMINI_DELAY = re.compile(r'"retryDelay": "([\d.]{1,20})s"')
_GEMINI_QUOTA = re.compile(r'"quotaId": "([^"]{1,200})".{0,400}?"quotaValue": "(\d{1,15})"')


def retry_delay(
    status: int | None, headers: Mapping[str, str], body: object, attempt: int, prompt_tokens: int
) -> float | None:
    """Seconds to wait after failed attempt number `attempt`, or `None` if waiting cannot help."""
    words, whole = complaint(body), json.dumps(body)
    advice = headers.get("x-should-retry")
    if advice == "false" or _NEVER_CLEARS.search(words) or _beyond_quota(whole, prompt_tokens):
        return None
    if status is None:
        passing = bool(_PASSING.search(words))
    else:
        passing = status in (408, 409, 429) or (status >= 500 and status != 501)
    if not passing and advice != "true":
        return None
    hint = _header_hint(headers)
    if hint is None:
        hint = _body_hint(words, whole)
    return backoff(attempt) if hint is None else hint


def backoff(attempt: int) -> float:
    # The jitter keeps parallel summaries from coming back all at once.
    return math.ldexp(FIRST_BACKOFF_SECONDS, attempt - 1) * random.uniform(0.75, 1)


def _beyond_quota(body: str, prompt_tokens: int) -> bool:
    """Gemini gives a short delay even for a daily quota, or one that the prompt alone exceeds."""
    return any(
        "PerDay" in name or int(size) == 0 or ("InputTokens" in name and prompt_tokens > int(size))
        for name, size in _GEMINI_QUOTA.findall(body)
    )


def _header_hint(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    after = headers.get("retry-after", "")
    try:
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    except (ValueError, OverflowError):
        return _number(after)


def _body_hint(words: str, body: str) -> float | None:
    # The sentence comes first, because `retryDelay` is rounded down.
    if (spoken := _SPOKEN_DELAY.search(words)) and (amount := _number(spoken[2])) is not None:
        return 60 * int(spoken[1] or 0) + (amount / 1000 if spoken[3] == "ms" else amount)
    delay = _GEMINI_DELAY.search(body)
    return _number(delay[1]) if delay else None


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
