"""Codex CLI."""

from context_lsp.agent_logs.reader import (
    UNREADABLE_SUMMARY,
    LogReader,
    count,
    table,
    tables,
    text,
)
from context_lsp.core.transcript import Condensed, Reading, Said
from context_lsp.formats import parse_message
from context_lsp.protocol.wire import Json

_KINDS = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
# Codex keeps these among its items, but no model reads them as text.
_NOT_SENT = ("ghost_snapshot", "compaction", "compaction_summary")


class CodexReader(LogReader):
    source = "codex"
    format = "openai-responses"

    def __init__(self) -> None:
        super().__init__()
        # Where the last reply starts, until its usage has been read.
        self._reply: int | None = None
        self._in_reply = False
        # Older versions write a reply's usage before the reply.
        self._usage_came_first = False
        self._last_usage: object = None
        # How things stood when each turn began.
        self._turns: list[tuple[int, Reading | None]] = []

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in _KINDS and isinstance(record.get("payload"), dict)

    def feed(self, record: Json) -> None:
        payload = table(record.get("payload"))
        match record.get("type"), payload.get("type"):
            case "session_meta", _:
                if prompt := text(table(payload.get("base_instructions")).get("text")):
                    self.body = self.body | {"instructions": prompt}
            case "turn_context", _:
                self.model = text(payload.get("model")) or self.model
            case "response_item", _:
                self._item(payload)
            case "compacted", _:
                self._compacted(payload)
            case "event_msg", "token_count":
                self._usage(table(payload.get("info")))
            case "event_msg", "task_started":
                self.window = count(payload.get("model_context_window")) or self.window
                self._turns.append((len(self.steps), self.reading))
            case "event_msg", "thread_rolled_back" if turns := count(payload.get("num_turns")):
                self._roll_back(turns)

    def _item(self, item: Json) -> None:
        if item.get("type") in _NOT_SENT:
            return
        role = parse_message(self.format, item).role
        if role == "system" and not self.steps:
            self.body = self.body | {"input": [*self.body.get("input", ()), item]}
            return
        if role == "assistant" and not self._in_reply:
            self._reply = None if self._usage_came_first else len(self.steps)
            self._usage_came_first = False
        self._in_reply = role == "assistant"
        self.steps.append(Said(item))

    def _usage(self, info: Json) -> None:
        self.window = count(info.get("model_context_window")) or self.window
        last = table(info.get("last_token_usage"))
        usage = last, info.get("total_token_usage")
        if not last or usage == self._last_usage:
            return
        self._last_usage = usage
        if tokens := count(last.get("input_tokens")):
            self._usage_came_first = self._reply is None
            self.reading = Reading(tokens, len(self.steps) if self._reply is None else self._reply)
            self._reply, self._in_reply = None, False
        elif tokens := count(last.get("total_tokens")):
            self.reading = Reading(tokens, len(self.steps), reported=False)

    def _compacted(self, payload: Json) -> None:
        summary = text(payload.get("message"))
        kept = [
            self.said(item)
            for item in tables(payload.get("replacement_history"))
            if item.get("type") not in _NOT_SENT
            and not (summary and summary in parse_message(self.format, item).prose)
        ]
        self.steps += [Condensed(summary or UNREADABLE_SUMMARY), *kept]
        self._reply, self._in_reply, self._usage_came_first = None, False, False

    def _roll_back(self, turns: int) -> None:
        if self._turns:
            length, self.reading = self._turns[-turns:][0]
            del self.steps[length:]
            del self._turns[-turns:]
            self._reply, self._in_reply = None, False
