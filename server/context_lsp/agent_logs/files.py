"""Reading a file as a conversation, and then reading what is added to it. It is never written."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from context_lsp.agent_logs.reader import LogReader, tables
from context_lsp.agent_logs.readers import reader_for
from context_lsp.core.limits import MAX_FILE_BYTES, MIB, check_depth, too_deep
from context_lsp.core.transcript import Transcript
from context_lsp.formats import detect_format, history_key
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.results import Notice
from context_lsp.protocol.wire import Json

_LINES_TO_RECOGNISE = 50
_MOST_WARNINGS = 10
_MARK_BYTES = 256
_NO_USAGE = Notice(
    code="noUsage",
    message="The log holds no count from the provider, so this is only what the log itself holds. "
    "The agent's hidden prompt and tools come on top.",
)
_DECODER = json.JSONDecoder(parse_constant=lambda name: None)


class Follower:
    """With `growing`, a last line that is not whole yet is waited for, and is no fault."""

    def __init__(self, path: Path, format: str | None, growing: bool) -> None:
        self._path = path
        self._format = format
        self._growing = growing
        self._seen: tuple[int, int, int] | None = None
        self._reader: LogReader | None = None
        self._offset, self._line = 0, 1
        self._marks = b""
        self._warnings: list[Notice] = []

    def poll(self) -> Transcript | None:
        """`None` if the file is as it was."""
        try:
            unchanged = _identity(self._path.stat()) == self._seen
        except OSError:
            unchanged = False
        return None if unchanged else self.read()

    def read(self) -> Transcript:
        with self._opened() as file:
            if self._reader and self._marks != _marks(file, self._offset):
                self._start_over()
            self._reader = self._reader or _recognise(file)
            if self._reader is None:
                file.seek(0)
                return self._document(file.read())
            file.seek(self._offset)
            self._read_lines(file, self._reader)
            self._marks = _marks(file, self._offset)
            return _finished(self._reader, self._warnings)

    def _start_over(self) -> None:
        self._reader, self._offset, self._line, self._warnings = None, 0, 1, []

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            status = self._path.stat()
            # Opening a pipe would wait for ever.
            if not stat.S_ISREG(status.st_mode):
                raise self._unreadable("it is not a regular file")
            if status.st_size > MAX_FILE_BYTES:
                raise RequestFailedError(
                    "tooLarge",
                    f"{self._path} is larger than {MAX_FILE_BYTES // MIB} MiB. Split it.",
                )
            if self._seen and self._seen[0] != status.st_ino:
                self._start_over()
            with self._path.open("rb") as file:
                self._seen = _identity(status)
                yield file
        except (OSError, ValueError) as error:
            self._seen = None
            raise self._unreadable(getattr(error, "strerror", None) or str(error)) from None

    def _read_lines(self, file: BinaryIO, reader: LogReader) -> None:
        for line in file:
            whole = line.endswith(b"\n")
            try:
                for record in list(_records(line)):
                    reader.take(record)
            except (ValueError, RecursionError, InvalidParamsError, RequestFailedError) as error:
                if self._growing and not whole:
                    return
                if len(self._warnings) < _MOST_WARNINGS:
                    cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                    message = f"{self._path.name}, line {self._line} was skipped: {cause}."
                    self._warnings.append(Notice(code="damagedLine", message=message))
            self._offset += len(line)
            self._line += whole

    def _document(self, data: bytes) -> Transcript:
        value = self._parse(data)
        check_depth(value)
        records = tables(value if isinstance(value, list) else [value])
        if reader := next(filter(None, map(reader_for, records[:_LINES_TO_RECOGNISE])), None):
            try:
                for record in records:
                    reader.take(record)
            except InvalidParamsError as error:
                raise self._unreadable(str(error)) from None
            return _finished(reader, [])
        format = self._format or detect_format(value)
        if isinstance(value, list):
            return Transcript("messages", format, {history_key(format): value})
        if not (isinstance(value, dict) and value.keys() & {"messages", "input", "contents"}):
            raise self._unreadable("it holds no request body, list of messages or agent's log")
        model = value.get("model")
        return Transcript("request", format, value, model=model if isinstance(model, str) else None)

    def _parse(self, data: bytes) -> Any:
        try:
            return json.loads(data, parse_constant=lambda name: None)
        except RecursionError:
            raise too_deep() from None
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise self._unreadable(f"line {line} is not UTF-8. Save the file as UTF-8") from None
        except json.JSONDecodeError as error:
            if not error.doc.strip():
                raise self._unreadable("it is empty") from None
            if error.msg == "Extra data":
                return self._message_lines(error.doc)
            where = f"line {error.lineno}, column {error.colno}"
            raise self._unreadable(f"{where} is not valid JSON: {error.msg}") from None

    def _message_lines(self, text: str) -> list[Json]:
        """Messages, one to a line. Or a log that is not in UTF-8, as its agent would write it."""
        messages: list[Json] = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                messages += _records(line.encode("utf-8", "surrogatepass"))
            except (ValueError, RecursionError):
                raise self._unreadable(f"line {number} is not one JSON object") from None
        if any(map(reader_for, messages[:_LINES_TO_RECOGNISE])):
            raise self._unreadable("it is a log, but not in UTF-8. Save the file as UTF-8")
        return messages

    def _unreadable(self, cause: str) -> RequestFailedError:
        return RequestFailedError("unreadableFile", f"Cannot read {self._path}: {cause}.")


def _recognise(file: BinaryIO) -> LogReader | None:
    file.seek(0)
    for line in islice((line for line in file if line.strip()), _LINES_TO_RECOGNISE):
        # These open a document that is spread over lines.
        if line.strip(b"\xef\xbb\xbf \t\r\n") == b"{" or line.lstrip(b"\xef\xbb\xbf ")[:1] == b"[":
            return None
        try:
            if reader := next(filter(None, map(reader_for, _records(line))), None):
                return reader
        except (ValueError, RecursionError, RequestFailedError):
            continue
    return None


def _records(line: bytes) -> Iterator[Json]:
    """Two writers at once can leave two records on one line."""
    text = line.decode("utf-8-sig", "surrogatepass").strip()
    while text:
        record, end = _DECODER.raw_decode(text)
        if not isinstance(record, dict):
            raise ValueError("it is not a JSON object")
        check_depth(record)
        yield record
        text = text[end:].lstrip()


def _finished(reader: LogReader, warnings: list[Notice]) -> Transcript:
    transcript = reader.transcript()
    transcript.warnings = [*warnings, *([] if transcript.reading else [_NO_USAGE])]
    return transcript


def _marks(file: BinaryIO, offset: int) -> bytes:
    """The two ends of what has been read. If they differ, the file was replaced."""
    file.seek(0)
    head = file.read(min(offset, _MARK_BYTES))
    file.seek(max(0, offset - _MARK_BYTES))
    return head + file.read(min(offset, _MARK_BYTES))


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
