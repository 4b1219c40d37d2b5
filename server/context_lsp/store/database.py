"""The sessions' logs, in one SQLite file that several processes may share.

Values are JSON in ASCII, because SQLite's text can hold neither NUL nor a lone surrogate.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from context_lsp.core.events import Event
from context_lsp.protocol.wire import Json
from context_lsp.store.failures import STORAGE_ERRORS, storage_failure
from context_lsp.store.migrations import is_current, migrate

FILE_NAME = "sessions.db"
BUSY_SECONDS = 15

encode = json.JSONEncoder(separators=(",", ":")).encode


class Database:
    """With no `home` it lives in memory. The file is opened at first use."""

    def __init__(self, home: Path | None) -> None:
        self._path = home / FILE_NAME if home else None
        self._open: sqlite3.Connection | None = None

    def exists(self) -> bool:
        return self._open is not None or (self._path is not None and self._path.exists())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on disk when it ends. No other process writes meanwhile."""
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def add_session(self, session_id: str) -> int:
        [[number]] = self._run("INSERT INTO sessions (id) VALUES (?) RETURNING number", session_id)
        return int(number)

    def find_session(self, session_id: str) -> int | None:
        if not (session_id.isascii() and self.exists()):
            return None
        rows = self._run("SELECT number FROM sessions WHERE id = ?", session_id)
        return rows[0][0] if rows else None

    def listings(self) -> list[tuple[str, Json]]:
        rows = self._run("SELECT id, listing FROM sessions") if self.exists() else []
        return [(session_id, self._decode(listing)) for session_id, listing in rows]

    def events_after(self, session: int, seq: int) -> list[Event] | None:
        """`None` if the session has been deleted."""
        found = self._run("SELECT seq FROM sessions WHERE number = ?", session)
        if not found or found[0][0] == seq:
            return [] if found else None
        last = found[0][0]
        rows = self._run(
            "SELECT data FROM events WHERE session = ? AND seq > ? AND seq <= ? ORDER BY seq",
            *(session, seq, last),
        )
        try:
            if len(rows) != last - seq:
                if not self._run("SELECT 1 FROM sessions WHERE number = ?", session):
                    return None
                raise ValueError("events are missing")
            values = json.loads(f"[{','.join(data for (data,) in rows)}]")
            return msgspec.convert(values, list[Event], str_keys=True)
        except (ValueError, TypeError) as error:
            raise storage_failure(ValueError(str(error)[:100]), self._path) from None

    def add_event(self, session: int, seq: int, event: Event) -> None:
        data = encode(msgspec.to_builtins(event, str_keys=True))
        self._run("INSERT INTO events VALUES (?, ?, ?)", session, seq, data)

    def set_head(self, session: int, seq: int, listing: Json) -> None:
        self._run(
            "UPDATE sessions SET seq = ?, listing = ? WHERE number = ?",
            *(seq, encode(listing), session),
        )

    def add_entries(self, session: int, entries: Iterable[tuple[int, str, str]]) -> None:
        """Each is an id, a format and an encoded message."""
        for entry in entries:
            self._run("INSERT INTO entries VALUES (?, ?, ?, ?)", session, *entry)

    def copy_entries(self, source: int, target: int, ids: Sequence[int]) -> None:
        self._run(
            "INSERT INTO entries SELECT ?, id, format, message FROM entries"
            " WHERE session = ? AND id IN (SELECT value FROM json_each(?))",
            *(target, source, encode(ids)),
        )

    def entries(self, session: int, ids: Sequence[int]) -> list[tuple[int, str, Json]]:
        rows = self._run(
            "SELECT id, format, message FROM entries"
            " WHERE session = ? AND id IN (SELECT value FROM json_each(?)) ORDER BY id",
            *(session, encode(ids)),
        )
        if len(rows) != len(ids):
            raise storage_failure(ValueError("messages are missing"), self._path)
        return [(entry_id, format, self._decode(message)) for entry_id, format, message in rows]

    def add_memory(self, session: int, checkpoint: int, memory: Json) -> None:
        self._run("INSERT INTO memories VALUES (?, ?, ?)", session, checkpoint, encode(memory))

    def memory(self, session: int, checkpoint: int) -> Json | None:
        rows = self._run(
            "SELECT data FROM memories WHERE session = ? AND checkpoint = ?", session, checkpoint
        )
        return self._decode(rows[0][0]) if rows else None

    def delete_session(self, session: int) -> None:
        with self.transaction():
            for table in ("events", "entries", "memories"):
                self._run(f"DELETE FROM {table} WHERE session = ?", session)
            self._run("DELETE FROM sessions WHERE number = ?", session)
        # The write-ahead file still holds the text.
        self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except STORAGE_ERRORS as error:
            raise storage_failure(error, self._path) from None

    def _decode(self, text: str) -> Json:
        try:
            value: Json = json.loads(text)
        except (ValueError, TypeError):
            raise storage_failure(ValueError("a record is not JSON"), self._path) from None
        return value

    @property
    def _connection(self) -> sqlite3.Connection:
        if self._open is None:
            self._open = _connect(self._path)
        return self._open


def _connect(path: Path | None) -> sqlite3.Connection:
    if path and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    connection = sqlite3.connect(path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None)
    try:
        current = is_current(connection, str(path))
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        if not current:
            connection.execute("BEGIN IMMEDIATE")
            migrate(connection)
            connection.execute("COMMIT")
    except BaseException:
        connection.close()
        raise
    return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for this lock, which two servers that start on a new store both want.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return
