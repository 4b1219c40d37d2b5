"""Choosing the pieces that fill the record's room.

1. Each message of the user's: a short one whole, and a long one's two ends.
2. More of the long ones and of earlier summaries, up to the share of the user's words.
3. Whatever is worth most: by its weight, by how recent it is, and by how much it says per token.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from math import log

from msgspec.structs import replace

from context_lsp.analysis.sentences import size, terms
from context_lsp.compaction.record.passages import Passage, Piece

# With more than this, the user's messages would stand there with nothing that came of them.
_MESSAGES_SHARE = 0.7
# How many of a conversation's first messages are taken to set it up.
_OPENING = 10
_FOCUSED = 3
_QUOTED = ("user", "system", "summary")
_MISSES = 20
_BELOW = Piece("(in full below)", 0, 1)

_Key = tuple[int, int]
"""The index of a passage, and of a piece in it."""


class Ranking:
    def __init__(self, passages: Sequence[Passage], focus: str = "") -> None:
        self._passages = passages
        held = {
            (index, number): terms(piece.text)
            for index, passage in enumerate(passages)
            for number, piece in enumerate(passage.pieces)
        }
        self._messages = _messages(passages, held)
        self._pieces = _pieces(passages, held, focus)

    def fitted(
        self, room: float, words: float, count: Callable[[str], float], below: Collection[int] = ()
    ) -> list[Passage]:
        """The best pieces that fit `room`, in order. Long messages have a claim to `words` of it.

        The entries `below` stand whole after the record, so it only marks their places.
        """
        passages = [
            replace(each, pieces=[_BELOW], length=1)
            if each.entry_id in below and each.kind in ("user", "assistant")
            else each
            for each in self._passages
        ]
        chosen: dict[int, set[int]] = {}
        used = 0.0

        def take(keys: Iterable[_Key], limit: float) -> None:
            nonlocal used
            misses = 0
            for index, number in keys:
                passage, have = passages[index], chosen.get(index, set())
                if number in have or number >= len(passage.pieces):
                    continue
                new = _with_leads(passage, number) - have
                # The line's end and label, and a mark for what is left out.
                cost = sum(count(passage.pieces[n].text) + (passage.length > 1) for n in new)
                cost += 0 if have else count(f"\n{passage.label}")
                if used + cost <= limit:
                    used += cost
                    chosen[index] = have | new
                elif (misses := misses + 1) > _MISSES:
                    break

        take(self._messages, room * _MESSAGES_SHARE)
        quoted = (key for key in self._pieces if passages[key[0]].kind in _QUOTED)
        take(quoted, min(words, room * _MESSAGES_SHARE))
        take(self._pieces, room)
        return [
            replace(passages[index], pieces=[passages[index].pieces[n] for n in sorted(numbers)])
            for index, numbers in sorted(chosen.items())
        ]


def _messages(passages: Sequence[Passage], held: dict[_Key, set[str]]) -> list[_Key]:
    """Where not all fit: the first, the latest, and those that are unlike the others."""
    indexes = [index for index, passage in enumerate(passages) if passage.kind in _QUOTED]
    words = {index: set(filter(str.isalpha, held[index, 0])) for index in indexes}
    rarity = _rarity(words.values())
    worth: dict[_Key, float] = {}
    for ordinal, index in enumerate(indexes):
        passage = passages[index]
        age = 0 if ordinal < _OPENING else len(indexes) - 1 - ordinal
        unlike = sum(map(rarity.__getitem__, words[index])) / (2 + len(words[index]))
        for number in {0, len(passage.pieces) - 1}:
            piece = passage.pieces[number]
            claim = piece.weight**2 * (0.05 + unlike) * (1 + age / 10) ** -0.4
            is_whole = passage.length == 1
            worth[index, number] = 100 if ordinal == 0 else claim * (1 if is_whole else 0.3)
    return sorted(worth, key=worth.__getitem__, reverse=True)


def _pieces(passages: Sequence[Passage], held: dict[_Key, set[str]], focus: str) -> list[_Key]:
    rarity = _rarity(held.values())
    wanted = {term for term in terms(focus) if rarity.get(term, 0) > 0.3}
    last_id = max((passage.entry_id for passage in passages), default=0)
    first_request = next((passage for passage in passages if passage.kind == "user"), None)
    worth: dict[_Key, float] = {}
    seen: set[str] = set()
    for key in reversed(held):
        passage = passages[key[0]]
        piece = passage.pieces[key[1]]
        lasts = passage.kind in ("system", "summary") or passage is first_request
        recency = 1 if lasts else (1 + (last_id - passage.entry_id) / 20) ** -0.2
        density = (0.1 + sum(map(rarity.__getitem__, held[key]))) / (size(piece.text) + 6)
        worth[key] = piece.weight * recency * density**0.7
        if piece.text in seen:
            worth[key] *= 0.2
        if not wanted.isdisjoint(held[key]):
            worth[key] *= _FOCUSED
        seen.add(piece.text)
    return sorted(worth, key=worth.__getitem__, reverse=True)


def _rarity(texts: Iterable[set[str]]) -> dict[str, float]:
    """For each term: near 1 if one of the texts has it, and near 0 if all do."""
    texts = list(texts)
    scale = log(len(texts) + 1)
    return {term: 1 - log(n) / scale for term, n in Counter(chain.from_iterable(texts)).items()}


def _with_leads(passage: Passage, number: int) -> set[int]:
    numbers, lead = {number}, passage.pieces[number].lead
    while lead is not None and number:
        number -= 1
        if passage.pieces[number].place == lead:
            numbers.add(number)
            lead = passage.pieces[number].lead
    return numbers
