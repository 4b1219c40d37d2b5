"""Cutting a message into pieces, each weighed by where it stands. 1 is a reply's usual opening."""

import re

from context_lsp.analysis.sentences import Layout, Sentence, sentences, size, terms
from context_lsp.compaction.record.passages import Piece

# In characters. A message of the user's up to this length is never cut.
SHORT = 400
# Of a longer text than twice this, only the two ends are read.
_ENDS = 100_000
# An answer of at most this many tokens, such as "yes" or "do 2", leans on the reply before it.
_TERSE = 16

_LAYOUTS: dict[Layout, float] = {"prose": 1, "item": 1, "row": 0.7, "code": 0.4, "heading": 0.3}
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\((?!https?:)[^)\n]{1,400}\)")
_NUMBERED = re.compile(r"[\s#]*(\d{1,2})[.)、]")
_LEADS_IN, _ASKS = (":", "："), ("?", "？", "؟")


def quoted(text: str, weight: float) -> list[Piece]:
    """Word for word. People say what they want before or after a paste, so its ends weigh most."""
    if len(text) <= SHORT:
        return [Piece(text, 0, weight)]
    found = list(sentences(_ends(text)))
    pieces = []
    for place, sentence in enumerate(found):
        distance = min(place, 2 * (len(found) - 1 - place))
        worth = _LAYOUTS[sentence.layout] * _wordiness(sentence.text) * (1 + distance / 4) ** -0.3
        pieces.append(Piece(sentence.text, place, round(weight * worth, 2)))
    return pieces


def reply(text: str, answer: str) -> list[Piece]:
    """A reply that ends a turn. It opens with the outcome, and closes with an offer or question."""
    found = _tidied(text)
    weights = _by_position(found)
    closing = [place for place, each in enumerate(found) if each.layout in ("prose", "item")][-2:]
    is_terse = bool(answer) and size(answer) <= _TERSE
    for place in closing:
        is_last = place == closing[-1] or found[place].text.endswith(_ASKS)
        weights[place] = max(weights[place], (0.9 if is_last else 0.7) * (1.5 if is_terse else 1))
    for place in _referred_to(found, answer) if is_terse else ():
        weights[place] = max(weights[place], 1.5)
    return _pieces(found, weights)


def talk(text: str, weight: float) -> list[Piece]:
    """What is said between calls: what the last one showed, and then what the next will be."""
    found = _tidied(text)
    weights = [weight * each for each in _by_position(found)]
    if found:
        weights[-1] *= 0.6 if found[-1].text.endswith(_LEADS_IN) else 0.8
    return _pieces(found, weights)


def _by_position(found: list[Sentence]) -> list[float]:
    weights, said = [], 0.0
    for sentence in found:
        worth = _LAYOUTS[sentence.layout] * (1 if sentence.opens_line or said < 3 else 0.85)
        weights.append(worth * (1.3 if said < 1 else (1 + said / 3) ** -0.35))
        # A lead-in or heading says nothing yet, so what follows it is still the opening.
        is_lead = sentence.layout == "heading" or sentence.text.endswith(_LEADS_IN)
        said += 0.25 if is_lead or sentence.layout == "code" else 1
    return weights


def _referred_to(found: list[Sentence], answer: str) -> list[int]:
    """The numbered items that `answer` names, and the few sentences that share a word with it."""
    wanted, held = terms(answer), [terms(sentence.text) for sentence in found]
    places = [
        place
        for place, sentence in enumerate(found)
        if (number := _NUMBERED.match(sentence.text)) and number[1] in wanted
    ]
    for term in wanted:
        holders = [place for place, each in enumerate(held) if term in each]
        places += holders if size(term) > 1 and len(holders) <= 2 else []
    return places


def _pieces(found: list[Sentence], weights: list[float]) -> list[Piece]:
    pieces: list[Piece] = []
    lead: int | None = None
    line = lead
    for place, (sentence, weight) in enumerate(zip(found, weights, strict=True)):
        # A list stands under its lead-in, and a later sentence of an item under the first.
        under = line if sentence.layout == "item" and not sentence.opens_line else lead
        is_lead = sentence.layout == "heading" or sentence.text.endswith(_LEADS_IN)
        if sentence.layout == "heading" or (sentence.layout == "prose" and lead != place - 1):
            under = lead = None
        pieces.append(Piece(sentence.text, place, round(weight, 2), under))
        line = place if sentence.opens_line else line
        if is_lead and sentence.layout != "code" and (sentence.layout != "item" or lead is None):
            lead = place
    return pieces


def _tidied(text: str) -> list[Sentence]:
    """Without markup that says nothing. Lines are indented, so that none can pass for a label."""
    found = []
    for text_of, layout, opens_line in sentences(_LINK.sub(r"\1", _ends(text))):
        bare = " ".join(text_of.split())
        if layout != "code":
            bare = bare.replace("**", "").lstrip("#").strip() + ":" * (layout == "heading")
        if not bare.startswith(("```", "~~~")) and bare.strip("-=*_|: "):
            space = "\n " if opens_line else " " * text_of[0].isspace()
            found.append(
                Sentence(space + bare.replace("::", ":", layout == "heading"), layout, opens_line)
            )
    return found


def _wordiness(text: str) -> float:
    """Near 1 for what a person writes, and less for a log or data."""
    return (sum(map(str.isalpha, text)) / max(1, len(text) - text.count(" "))) ** 2


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n[…]\n{text[-_ENDS:]}"
