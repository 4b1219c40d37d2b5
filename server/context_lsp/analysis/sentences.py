"""Text as sentences and terms, by its punctuation and layout, in any language."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from context_lsp.analysis.scripts import UNSPACED
from context_lsp.core.message import utf8_size

# A full stop ends a sentence unless lower case follows, or it follows an initial or an ordinal.
_SENTENCE_END = re.compile(
    r"(?<=[.!?؟।])(?<!\b\w\.)(?<!\b\d\d\.)(?=\s+[^\sa-zà-ÿа-я])|(?<=[。！？])(?![”」』）])"
)
_STOP = re.compile(r"[.!?؟।。！？].")
# A command goes on after a backslash.
_LINE = re.compile(r"\s*[^\n]+(?:(?<=\\)\n[^\n]+)*")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s|\d{1,2}、")
_HEADING = re.compile(r"#{1,6} |\*\*[^*]{1,80}(?<![.!?。！？])\*\*:?$")
_WORD = re.compile(r"\w+")
_LOWER_CASE_WORDS = re.sub(rb"\W", b" ", bytes(range(256))).lower()
_PAIR = re.compile(f"(?={UNSPACED.pattern}{UNSPACED.pattern})")
# In bytes, which follow tokens more closely than characters do.
_SHORTEST, _LONGEST = 28, 360

Layout = Literal["prose", "item", "heading", "row", "code"]


class Sentence(NamedTuple):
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
        for number, piece in enumerate(cut for each in whole for cut in _cut(each)):
            yield Sentence(piece, layout, number == 0)


def sentences_of_line(line: str) -> list[str]:
    return [sentence.strip() for sentence in _split(line)]


def terms(text: str) -> set[str]:
    """Its words. In a script without spaces, pairs of characters stand in for them."""
    if text.isascii():
        return set(text.encode().translate(_LOWER_CASE_WORDS).decode().split())
    return {*_WORD.findall(UNSPACED.sub(" ", text).lower()), *map("".join, _PAIR.findall(text))}


def size(text: str) -> int:
    """About how many tokens, for where counting them would cost too much."""
    return 1 + utf8_size(text) // 4


def _layout(line: str) -> Layout:
    if _HEADING.match(line):
        return "heading"
    return "row" if line.startswith("|") else "item" if _ITEM.match(line) else "prose"


def _split(line: str) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(line))) if _STOP.search(line) else [line]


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
    longest = _LONGEST * len(sentence) // (4 * size(sentence))
    start = 0
    while len(sentence) - start > max(longest, _LONGEST // 4):
        end = start + max(longest, _LONGEST // 4) * 3 // 4
        space = sentence.rfind(" ", (start + end) // 2, end)
        end = space if space > 0 else end
        yield sentence[start:end]
        start = end
    yield sentence[start:]
