"""The user's messages inside a summary: word for word, as far as their share of the room goes.

When they outgrow it, long pastes are clipped first. Then messages go, oldest first, and standing
rules last. A clipped paste keeps the rules that stood in it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from context_lsp.counting import Counter

SHORT = 400
_CLIP_LENGTHS = (16000, 4000, 1500, 600, 240)
# How many of a conversation's first messages are taken to set it up, whatever their wording.
_OPENING = 3

_FIRM_RULE = re.compile(
    r"(?i)\b(?:always|never|from now on|going forward|must|rules?|do not|don['’]?t|at all times"
    r"|every time|whenever|before (?:you|any|each|every)|remember|important|forbidden"
    r"|toujours|jamais|désormais|immer|niemals|ab jetzt|siempre|nunca|sempre|всегда|никогда"
    r"|нельзя)\b|\bfirst\W*$|不要|必须|永远|始终|禁止|必ず|絶対|常に|항상|절대"
)
_MILD_RULE = re.compile(
    r"(?i)\b(?:only|avoid|prefer|make sure|ensure|keep|use|should|instead|without|stop|no|first"
    r"|before|until|unless)\b"
)
# With an upper bound, a long line without full stops would be scanned anew from each character.
_SENTENCE = re.compile(r"([^\n.!?。]{8,})([.!?。]?)")
_LONGEST_SENTENCE = 300


class Quote(NamedTuple):
    entry_id: int
    text: str


def distinct(quotes: Sequence[Quote]) -> list[Quote]:
    first: dict[str, Quote] = {}
    for quote in quotes:
        first.setdefault(quote.text, quote)
    return list(first.values())


def written(quote: Quote) -> str:
    return f"[{quote.entry_id}] {quote.text}"


def size_of(quotes: Sequence[Quote], counter: Counter) -> int:
    return round(sum(counter.fraction(written(quote) + "\n") for quote in quotes))


def fit_quotes(quotes: Sequence[Quote], room: int, counter: Counter) -> list[Quote]:
    """In their own order. The first is the first request, and gives way last."""
    quotes = list(quotes)
    for length in (None, *_CLIP_LENGTHS):
        if length:
            quotes = [
                _clipped(quote, length if index else max(length, min(4 * length, room)))
                for index, quote in enumerate(quotes)
            ]
        # No text packs more densely than this, so there is no need to count it.
        if sum(len(q.text) for q in quotes) <= room * 12 and size_of(quotes, counter) <= room:
            return quotes
    kept = []
    for index in sorted(range(len(quotes)), key=lambda index: _claim(quotes, index), reverse=True):
        size = size_of([quotes[index]], counter)
        if size <= room:
            room -= size
            kept.append(index)
        elif room < 8:
            break
    return [quotes[index] for index in sorted(kept)]


def _claim(quotes: Sequence[Quote], index: int) -> tuple[int, bool, int]:
    text = quotes[index].text
    whole = "[…]" not in text
    if index == 0:
        return 4, True, 0
    if index < _OPENING or _FIRM_RULE.search(text):
        # Of too many rules, the first and the latest are likeliest to hold.
        return 3 if whole else 2, True, -min(index, len(quotes) - index)
    return int(whole), bool(_MILD_RULE.search(text)), index


def _clipped(quote: Quote, length: int) -> Quote:
    text = quote.text
    if len(text) <= max(SHORT, length):
        return quote
    start, end = length * 2 // 3, len(text) - length // 3
    head = text[:start].rpartition(" ")[0] or text[:start]
    tail = text[end:].partition(" ")[2] or text[end:]
    found = _SENTENCE.findall(text[:200_000])
    sentences = ((words[-_LONGEST_SENTENCE:] + stop).strip() for words, stop in found)
    rules = [s for s in dict.fromkeys(sentences) if _FIRM_RULE.search(s)]
    between = [rule for rule in rules if rule not in head and rule not in tail]
    clipped = " […] ".join([head, *between[: max(2, length // 300)], tail])
    return Quote(quote.entry_id, clipped) if len(clipped) < len(text) else quote
