"""Read a file as a conversation."""

import json
from pathlib import Path

from context_lsp.core.errors import RequestFailedError
from context_lsp.core.transcript import Transcript
from context_lsp.formats import detect_format, history_key


def read_transcript(path: Path, format: str | None = None) -> Transcript:
    try:
        data = path.read_bytes()
        try:
            value = json.loads(data)
        except ValueError:
            value = [json.loads(line) for line in data.splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise RequestFailedError("unreadableFile", f"Cannot read {path}: {error}") from None
    format = format or detect_format(value)
    if isinstance(value, list):
        return Transcript("messages", format, {history_key(format): value})
    return Transcript("request", format, value, model=value.get("model"))


class Follower:
    def __init__(self, path: Path, format: str | None = None) -> None:
        self._path = path
        self._format = format
        self._last: Transcript | None = None

    def poll(self) -> Transcript | None:
        before, self._last = self._last, read_transcript(self._path, self._format)
        return None if before == self._last else self._last
