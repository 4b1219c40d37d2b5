"""Claude Code."""

from msgspec.structs import replace

from context_lsp.agent_logs.reader import UNREADABLE_SUMMARY, LogReader, count, table, text
from context_lsp.core.transcript import Condensed, Reading, Said
from context_lsp.formats import parse_message, read_usage
from context_lsp.protocol.wire import Json

_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")
_TITLES = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}


class ClaudeCodeReader(LogReader):
    source = "claude-code"
    format = "anthropic"

    def __init__(self) -> None:
        super().__init__()
        # One reply is written as several lines: its id, and its place among the steps.
        self._reply = ("", 0)
        self._seen: set[str] = set()
        # By a prompt's parent, how things stood before the prompt.
        self._before: dict[str, tuple[int, Reading | None]] = {}
        self._is_named = self._is_linked = False

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        spoken = kind in ("user", "assistant") and isinstance(record.get("message"), dict)
        linked = "leafUuid" in record or ("parentUuid" in record and "uuid" in record)
        return spoken or linked or kind in _BOOKKEEPING

    def feed(self, record: Json) -> None:
        kind, uuid = text(record.get("type")), text(record.get("uuid"))
        if record.get("isSidechain") or uuid in self._seen:
            return
        if uuid:
            self._seen.add(uuid)
        self._is_linked |= bool(record.get("parentUuid"))
        if kind == "user":
            self._user(record, table(record.get("message")))
        elif kind == "assistant":
            self._assistant(table(record.get("message")))
        elif kind == "system" and record.get("subtype") == "compact_boundary":
            facts = table(record.get("compactMetadata"))
            before = count(facts.get("preTokens")) or None
            self.steps.append(Condensed(UNREADABLE_SUMMARY, facts.get("trigger") == "auto", before))
            self._reply = ("", 0)
        elif kind in _TITLES and (kind == "custom-title" or not self._is_named):
            self.title = text(record.get(_TITLES[kind]))
            self._is_named = kind == "custom-title"

    def _user(self, record: Json, message: Json) -> None:
        raw = {"role": "user", "content": message.get("content")}
        read = parse_message(self.format, raw)
        if record.get("isCompactSummary"):
            last = self.steps[-1] if self.steps else None
            if isinstance(last, Condensed):
                self.steps[-1] = replace(last, summary=read.prose)
            else:
                self.steps.append(Condensed(read.prose))
            return
        parent = text(record.get("parentUuid"))
        # The first prompt has no parent. A later one has none only if it replaces the first.
        branches = parent or not self.steps or (self._is_linked and "parentUuid" in record)
        if branches and not read.results and not record.get("isMeta"):
            # A second prompt with the same parent is an edit of the first.
            length, self.reading = self._before.setdefault(parent, (len(self.steps), self.reading))
            if length < len(self.steps):
                del self.steps[length:]
                self._before = {key: was for key, was in self._before.items() if was[0] <= length}
            self._reply = ("", 0)
        self.steps.append(Said(raw))

    def _assistant(self, message: Json) -> None:
        if message.get("model") == "<synthetic>":
            return
        content = message.get("content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
        reply = self.said({"role": "assistant", "content": blocks})
        tokens = read_usage(self.format, table(message.get("usage")))
        reply_id, index = text(message.get("id")), self._reply[1]
        earlier = self.steps[index] if reply_id and reply_id == self._reply[0] else None
        if isinstance(earlier, Said):
            self.steps[index] = Said(earlier.raw | {"content": [*earlier.raw["content"], *blocks]})
        else:
            self._reply = reply_id, len(self.steps)
            self.steps.append(reply)
        self.model = text(message.get("model")) or self.model
        if count(tokens):
            self.reading = Reading(count(tokens), self._reply[1])
