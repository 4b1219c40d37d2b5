"""What the readers share. A log's records are of no fixed shape, so no field is taken on trust."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from context_lsp.core.transcript import Condensed, Reading, Said, Transcript
from context_lsp.formats import parse_message
from context_lsp.formats.fields import json_text
from context_lsp.protocol.wire import Json

UNREADABLE_SUMMARY = "[Earlier messages were compacted. The log holds no readable summary.]"


class LogReader(ABC):
    source: ClassVar[str]
    format: ClassVar[str]

    def __init__(self) -> None:
        self.body: Json = {}
        self.steps: list[Said | Condensed] = []
        self.model = ""
        self.window = 0
        self.title = ""
        self.reading: Reading | None = None
        self._first_reading: Reading | None = None

    @staticmethod
    @abstractmethod
    def recognises(record: Json) -> bool: ...

    @abstractmethod
    def feed(self, record: Json) -> None:
        """Skips a kind that it does not know. Raises `InvalidParamsError` for a damaged one."""

    def take(self, record: Json) -> None:
        self.feed(record)
        self._first_reading = self._first_reading or self.reading

    def transcript(self) -> Transcript:
        return Transcript(
            self.source,
            self.format,
            self.body,
            list(self.steps),
            self.model or None,
            self.window or None,
            self.title or None,
            self.reading,
            self._first_reading,
        )

    def said(self, raw: Json) -> Said:
        parse_message(self.format, raw)
        return Said(raw)


def table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return int(value) if type(value) in (int, float) and 0 < value < 2**40 else 0


def chat_call(call_id: Any, name: Any, arguments: Any) -> Json:
    written = arguments if isinstance(arguments, str) else json_text(arguments or {})
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": written}}


def chat_reply(content: str, calls: list[Json]) -> Json:
    reply: Json = {"role": "assistant", "content": content or None}
    return reply | {"tool_calls": calls} if calls else reply
