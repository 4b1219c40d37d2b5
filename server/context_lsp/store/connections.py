"""Connections to one SQLite file, which several threads and processes share."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from context_lsp.store.failures import STORAGE_ERRORS, storage_failure
from context_lsp.store.migrations import is_current, migrate

BUSY_SECONDS = 15
# SQLite's own waiting backs off to 100 ms, and would miss the pauses of a long import.
RETRY_SECONDS = 0.002
# The write-ahead file is 4 MB by default, which is more than most stores hold.
_WAL_BYTES = 512 * 1024


class BusyError(Exception):
    """Another writer holds the store, and the caller chose not to wait."""


class Connections:
    """With no `path` the database lives in memory. It is opened at first use.

    `busy_seconds` is how long it waits for another writer.
    """

    def __init__(self, path: Path | None, busy_seconds: float) -> None:
        self.path = path
        self._busy_seconds = busy_seconds
        self._idle: list[sqlite3.Connection] = []
        # A database in memory has only one connection.
        self._turn = nullcontext() if path else threading.Lock()
        # Creating the file closes a descriptor, which would drop another connection's locks.
        self._opening = threading.Lock()

    def exists(self) -> bool:
        return self.path is None or bool(self._idle) or self.path.exists()

    def query(self, statement: str, *values: object) -> list[Any]:
        with self.borrowed() as connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self, wait: bool = True) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when it ends. No other process writes meanwhile."""
        with self.borrowed() as connection:
            run_when_free(connection, "BEGIN IMMEDIATE", wait)
            try:
                yield connection
                connection.commit()
            except BaseException:
                with suppress(sqlite3.Error):
                    connection.rollback()
                raise

    @contextmanager
    def borrowed(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn:
                try:
                    connection = self._idle.pop()
                except IndexError:
                    with self._opening:
                        connection = _connect(self.path, self._busy_seconds)
                try:
                    yield connection
                finally:
                    self._idle.append(connection)
        except STORAGE_ERRORS as error:
            raise storage_failure(error, self.path) from None

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


@contextmanager
def impatient(connection: sqlite3.Connection, milliseconds: int = 0) -> Iterator[float]:
    """Gives the seconds that the connection would have waited."""
    [(usual,)] = connection.execute("PRAGMA busy_timeout").fetchall()
    connection.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield usual / 1000
    finally:
        connection.execute(f"PRAGMA busy_timeout = {usual}")


def run_when_free(connection: sqlite3.Connection, statement: str, wait: bool = True) -> None:
    with impatient(connection) as seconds:
        deadline = time.monotonic() + seconds
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline:
                    raise
            if not wait:
                raise BusyError
            time.sleep(RETRY_SECONDS)


def _connect(path: Path | None, busy_seconds: float) -> sqlite3.Connection:
    if path and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    connection = sqlite3.connect(
        path or ":memory:", busy_seconds, isolation_level=None, check_same_thread=False
    )
    try:
        current = is_current(connection, str(path))
        if not current:
            run_when_free(connection, "PRAGMA auto_vacuum = INCREMENTAL")
        run_when_free(connection, "PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        connection.execute(f"PRAGMA wal_autocheckpoint = {_WAL_BYTES // 4096}")
        if not current:
            run_when_free(connection, "BEGIN IMMEDIATE")
            migrate(connection)
            connection.commit()
    except BaseException:
        connection.close()
        raise
    return connection
