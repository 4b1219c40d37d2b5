"""OpenAI's two vocabularies, loaded from the package so that counting needs no network."""

import re
import threading
from binascii import a2b_base64
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

PIECE_LENGTH = 8192

# No token spans these places: after a letter or digit and before a space, or before a word that
# starts a line.
_LAST_SAFE_CUT = re.compile(r".*(?:[A-Za-z0-9](?= )|\n(?=[A-Za-z0-9]))", re.DOTALL)
# Nor these, which text without words has: between a letter or digit and punctuation.
_LAST_RARE_CUT = re.compile(r".*[^\W_](?=[ \n,.:;\"()<>=+/。，、])", re.DOTALL)


class _Encoder(Protocol):
    def encode_ordinary(self, text: str) -> list[int]: ...


class Vocabulary:
    def __init__(self, name: str, sha256: str, pattern: str) -> None:
        self.name = name
        self.sha256 = sha256
        self.pattern = pattern
        self.path = Path(__file__).parent / "data" / f"{name}.tiktoken.gz"
        self._encoder: _Encoder | None = None
        self._loading = threading.Lock()

    @property
    def is_loaded(self) -> bool:
        return self._encoder is not None

    def count(self, text: str) -> int:
        if len(text) <= PIECE_LENGTH:
            return len(self.encode(text))
        return sum(len(self.encode(piece)) for piece in pieces(text))

    def encode(self, piece: str) -> list[int]:
        """For short text only: a long run of spaces overflows the tokenizer's stack."""
        return (self._encoder or self._load()).encode_ordinary(piece) if piece else []

    def _load(self) -> _Encoder:
        import gzip

        from tiktoken import Encoding

        with self._loading:
            if self._encoder is None:
                with gzip.open(self.path) as lines:
                    ranks = {a2b_base64(line.split()[0]): rank for rank, line in enumerate(lines)}
                self._encoder = Encoding(
                    self.name, pat_str=self.pattern, mergeable_ranks=ranks, special_tokens={}
                )
                # The encoder has its own copy, and would keep this one only to be pickled.
                ranks.clear()
            return self._encoder


def pieces(text: str) -> Iterator[str]:
    """The text in short pieces, cut where that leaves the count as it is, if there is a place."""
    start = 0
    while len(text) - start > PIECE_LENGTH:
        end = start + PIECE_LENGTH
        cut = _LAST_SAFE_CUT.match(text, start, end) or _LAST_RARE_CUT.match(text, start, end)
        end = cut.end() if cut else end
        yield text[start:end]
        start = end
    yield text[start:]


_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

O200K = Vocabulary(
    "o200k_base",
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
)
CL100K = Vocabulary(
    "cl100k_base",
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
)
VOCABULARIES = {vocabulary.name: vocabulary for vocabulary in (O200K, CL100K)}
