"""Text as sentences and terms, by its punctuation and layout, in any language."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from context_lsp.analysis.scripts import UNSPACED
from context_lsp.core.message import utf8_size

# The ends of a sentence in scripts that put a space after it, and in those that do not.
_SPACED_STOPS, _UNSPACED_STOPS = ".!?؟۔।॥։።፧။។．", "。！？"
STOP = rf"[{_SPACED_STOPS}]\s|[{_UNSPACED_STOPS}]"
# A full stop ends a sentence unless lower case follows, or it follows an initial or an ordinal.
_SENTENCE_END = re.compile(
    rf"(?<=[{_SPACED_STOPS}])(?<!\b\w\.)(?<!\b\d\d\.)(?=\s+[^\sa-zà-ÿά-ώа-џ])"
    rf"|(?<=[{_UNSPACED_STOPS}])(?![”」』）])|(?<=．)(?={UNSPACED.pattern[1:-1]})"
)
_INNER_STOP = re.compile(f"[{_SPACED_STOPS}{_UNSPACED_STOPS}].")
# A command goes on after a backslash.
_LINE = re.compile(r"\s*[^\n]+(?:(?<=\\)\n[^\n]+)*")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s|\d{1,2}、")
_HEADING = re.compile(r"#{1,6} |\*\*[^*]{1,80}(?<![.!?。！？])\*\*:?$")
# Accents and vowel signs, which Python takes for no letters. They are half of a word in Hindi.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x1E00)) if unicodedata.category(c)[0] == "M")
_MARK = re.compile(f"[{_MARKS}]")
_WORD = re.compile(rf"[\w{_MARKS}]+")
_LOWER_CASE_WORDS = re.sub(rb"\W", b" ", bytes(range(256))).lower()
_PAIR = re.compile(f"(?={UNSPACED.pattern}{UNSPACED.pattern})")
# In bytes, which follow tokens more closely than characters do.
_SHORTEST, _LONGEST = 28, 360

Layout = Literal["prose", "item", "heading", "row", "code"]


class Sentence(Struct, frozen=True):
    # With the space before it, so that a text's sentences add up to the text.
    text: str
    layout: Layout
    opens_line: bool


def sentences(text: str) -> Iterator[Sentence]:
    """A line of code or of a table counts as one, and one that runs on is cut at a space."""
    fenced = False
    for line in _LINE.findall(text.rstrip()):
        bare = line.strip()
        is_fence = bare.startswith(("```", "~~~"))
        fenced ^= is_fence
        layout = "code" if fenced or is_fence else _layout(bare)
        whole = _joined(line) if layout in ("prose", "item") else [line]
        if len(line) > _LONGEST // 4:
            whole = [cut for each in whole for cut in _cut(each)]
        for number, piece in enumerate(whole):
            yield Sentence(piece, layout, number == 0)


def sentences_of_line(line: str) -> list[str]:
    return [sentence.strip() for sentence in _split(line)]


def terms(text: str) -> set[str]:
    """Its words. In a script without spaces, pairs of characters stand in for them."""
    if text.isascii():
        return set(text.encode().translate(_LOWER_CASE_WORDS).decode().split())
    return {*_WORD.findall(UNSPACED.sub(" ", text).lower()), *map("".join, _PAIR.findall(text))}


def is_word(term: str) -> bool:
    """Unlike a number or an identifier."""
    return term.isalpha() or (not term.isascii() and letters(term) == len(term))


def letters(text: str) -> int:
    return sum(map(str.isalpha, text)) + (0 if text.isascii() else len(_MARK.findall(text)))


def size(text: str) -> int:
    """About how many tokens, for where counting them would cost too much."""
    return 1 + utf8_size(text) // 4


def _layout(line: str) -> Layout:
    if _HEADING.match(line):
        return "heading"
    return "row" if line.startswith("|") else "item" if _ITEM.match(line) else "prose"


def _split(line: str) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(line))) if _INNER_STOP.search(line) else [line]


def _joined(line: str) -> list[str]:
    """A bare "No." means nothing without the sentence after it."""
    joined: list[str] = []
    for sentence in _split(line):
        if joined and 4 * size(joined[-1]) <= _SHORTEST:
            joined[-1] += sentence
        else:
            joined.append(sentence)
    return joined


def _cut(sentence: str) -> Iterator[str]:
    longest = max(_LONGEST * len(sentence) // (4 * size(sentence)), _LONGEST // 4)
    start = 0
    while len(sentence) - start > longest:
        end = start + longest * 3 // 4
        space = sentence.rfind(" ", (start + end) // 2, end)
        end = space if space > 0 else end
        yield sentence[start:end]
        start = end
    yield sentence[start:]
