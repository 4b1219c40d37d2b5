"""Ranked full-text search over a session's entries.

The index holds no text and can always be built again, so it is a file of its own, filled when a
search needs it. An append never pays for it.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from context_lsp.store.connections import BUSY_SECONDS
from context_lsp.store.failures import STORAGE_ERRORS, storage_failure
from context_lsp.store.folder import Folder

PASSAGE_LENGTH = 1200
# So that a phrase at the edge of one passage is whole in the next.
_OVERLAP = 120
_MOST_TERMS = 32

# These scripts put no spaces between words, so each character is a term.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff])")
_CAMEL_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_COMPOUND = re.compile(r"\b[A-Za-z0-9]{0,60}[a-z0-9][A-Z][A-Za-z0-9]{0,60}")
_WORD = re.compile(r"[^\W_]+")


class Passage(NamedTuple):
    entry_id: int
    start: int
    end: int


class SearchIndex:
    """Each call opens the file anew, so that any thread may make it."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._path = Path(folder.place("search-1.db"))

    def last_id(self) -> int:
        with self._connected() as connection:
            return _last_id(connection)

    def add(self, texts: Iterable[tuple[int, str]]) -> None:
        with self._connected() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            known = _last_id(connection)
            for entry_id, text in texts:
                if entry_id <= known:
                    continue
                for start in range(0, len(text) or 1, PASSAGE_LENGTH - _OVERLAP):
                    piece = text[start : start + PASSAGE_LENGTH]
                    row = connection.execute(
                        "INSERT INTO passages VALUES (?, ?, ?)",
                        (entry_id, start, start + len(piece)),
                    ).lastrowid
                    connection.execute(
                        "INSERT INTO terms (rowid, text) VALUES (?, ?)", (row, _indexed(piece))
                    )

    def search(self, query: str, limit: int) -> list[Passage]:
        """The best first: those with the whole query, then with all its words, then with any."""
        found: dict[Passage, None] = {}
        with self._connected() as connection:
            for expression in _expressions(query):
                rows = connection.execute(
                    "SELECT entry, start, end FROM terms JOIN passages ON passages.rowid ="
                    " terms.rowid WHERE terms MATCH ? ORDER BY rank LIMIT ?",
                    (expression, limit),
                )
                found |= dict.fromkeys(map(Passage._make, rows))
        return list(found)

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            self._folder.create()
            if not self._path.exists():
                self._path.touch(mode=0o600)
            with closing(sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None)) as opened:
                opened.execute("CREATE TABLE IF NOT EXISTS passages (entry, start, end)")
                opened.execute(
                    "CREATE VIRTUAL TABLE IF NOT EXISTS terms USING"
                    " fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
                )
                yield opened
        except STORAGE_ERRORS as error:
            raise storage_failure(error, self._path) from None


def query_words(query: str) -> list[str]:
    return _WORD.findall(query)[:_MOST_TERMS]


def _last_id(connection: sqlite3.Connection) -> int:
    row = connection.execute("SELECT entry FROM passages ORDER BY rowid DESC LIMIT 1").fetchone()
    return row[0] if row else 0


def _terms(text: str) -> str:
    return " ".join(_WORD.findall(_UNSPACED.sub(r" \1 ", _CAMEL_JOINT.sub(" ", text))))


def _indexed(text: str) -> str:
    # A compound name is found by its parts, and also whole in any case.
    return " ".join([_terms(text), *_COMPOUND.findall(text)])


def _expressions(query: str) -> list[str]:
    """Only letters and digits reach the engine, each run in quotes, so nothing is its syntax."""
    words = [terms for word in query.split()[:_MOST_TERMS] if (terms := _terms(word[:400]))]
    if not words:
        return []
    phrases = [f'"{terms}"' for terms in words]
    pairs = [
        f'"{first} {second}"'
        for terms in words
        if _UNSPACED.search(terms)
        for first, second in zip(terms.split(), terms.split()[1:], strict=False)
    ]
    loose = [f'"{word}"' for word in query_words(query) if not _UNSPACED.search(word)]
    expressions = [
        f'"{" ".join(words)}"',
        " AND ".join(phrases),
        " OR ".join([*phrases, *pairs[:_MOST_TERMS], *loose]),
    ]
    return list(dict.fromkeys(expressions))
