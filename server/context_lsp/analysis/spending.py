"""What a session's calls used and cost, and where the prompt cache failed them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from context_lsp.core.events import Compacted, Used
from context_lsp.counting.catalogue import lookup_prices
from context_lsp.protocol.explain import Finding, Turn, UsageTotals

# Providers cache no prefix under 1,024 to 4,096 tokens.
_LEAST_MISS = 4096
# The shortest time for which a provider keeps a cache.
_CACHE_MINUTES = 5


class _Miss(NamedTuple):
    tokens: int
    before: Used
    call: Used


def totals_of(calls: Sequence[Used]) -> UsageTotals | None:
    if not calls:
        return None
    usages = [call.usage for call in calls]
    prices = {model: lookup_prices(model) for model in {call.model for call in calls}}
    costs = [
        price.cost(call.usage)
        for call in calls
        if (price := prices[call.model]) and call.usage.output is not None
    ]
    return UsageTotals(
        calls=len(calls),
        input=sum(usage.input for usage in usages),
        output=_total(usage.output for usage in usages),
        cache_read=_total(usage.cache_read for usage in usages),
        cache_write=_total(usage.cache_write for usage in usages),
        # The cost of some of the calls would be read as the cost of all.
        cost=round(sum(costs), 6) if len(costs) == len(calls) else None,
    )


def cache_findings(
    calls: Sequence[Used], checkpoints: Sequence[Compacted], turns: Sequence[Turn]
) -> Iterator[Finding]:
    """At most one. Its tokens are those of the worst miss, so that it ranks with the others."""
    calls = [call for call in calls if call.last_id]
    misses = list(_misses(calls, checkpoints))
    if not (misses and turns):
        return
    worst = max(misses, key=lambda miss: miss.tokens)
    starts = [turn.first_id for turn in turns]

    def turn_of(miss: _Miss) -> int:
        return max(1, bisect_right(starts, miss.call.last_id or 0))

    if not any(call.usage.cache_read or call.usage.cache_write for call in calls):
        if len(misses) < 2:
            return
        message = (
            f"None of the {len(calls):,} calls used a prompt cache, so "
            f"{sum(miss.tokens for miss in misses):,} repeated tokens were paid for in full. Turn "
            "caching on, and keep the start of the request the same."
        )
    else:
        cause, action = _cause(worst)
        others = f" It missed {len(misses):,} times in all." if len(misses) > 1 else ""
        message = (
            f"The prompt cache missed in turn {turn_of(worst)}{cause}, so {worst.tokens:,} tokens "
            f"were paid for again.{others} {action}"
        )
    ids = dict.fromkeys(starts[turn_of(miss) - 1] for miss in (worst, *misses))
    yield Finding(code="cacheMisses", message=message, tokens=worst.tokens, ids=list(ids))


def _misses(calls: Sequence[Used], checkpoints: Sequence[Compacted]) -> Iterator[_Miss]:
    """The calls that found less than half of the request before them in the cache."""
    for before, call in pairwise(calls):
        first, last = before.last_id or 0, call.last_id or 0
        # A compaction or a rewind changes the history on purpose.
        rewritten = call.usage.input < before.usage.input * 0.9
        if rewritten or any(first <= each.last_id <= last for each in checkpoints):
            continue
        if (read := call.usage.cache_read) is not None:
            lost = min(before.usage.input, call.usage.input) - read
            if lost >= max(_LEAST_MISS, read):
                yield _Miss(lost, before, call)


def _cause(miss: _Miss) -> tuple[str, str]:
    before, call = miss.before, miss.call
    if before.model != call.model:
        return f", at the switch to {call.model}", "Switch models only after a compaction."
    if not (before.at and call.at):
        return "", "Keep the system prompt and tools unchanged, and compact before a long pause."
    if (minutes := (call.at - before.at) / 60) >= _CACHE_MINUTES:
        length = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
        return f", after a pause of {length}", "Compact before a long pause."
    return "", "Keep the system prompt, the tools and old messages unchanged during a session."


def _total(figures: Iterable[int | None]) -> int | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None
