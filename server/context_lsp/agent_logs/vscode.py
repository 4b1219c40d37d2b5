"""VS Code's chats: an export, a stored document, or the log of changes to one."""

from collections.abc import Iterator
from typing import Any

from context_lsp.agent_logs.reader import (
    LogReader,
    chat_call,
    chat_reply,
    count,
    table,
    tables,
    text,
)
from context_lsp.core.transcript import Condensed, Reading, Said, Transcript
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.wire import Json

_SNAPSHOT, _SET, _PUSH, _DELETE = range(4)


class VsCodeReader(LogReader):
    source = "vscode-chat"
    format = "openai-chat"

    def __init__(self) -> None:
        super().__init__()
        self._chat: Json = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        chat = table(record.get("v")) if record.get("kind") == _SNAPSHOT else record
        known = chat.keys() & {"responderUsername", "initialLocation", "creationDate", "sessionId"}
        return bool(known) and (chat is not record or isinstance(chat.get("requests"), list))

    def feed(self, record: Json) -> None:
        kind = record.get("kind")
        if kind == _SNAPSHOT or "requests" in record:
            self._chat = table(record.get("v", record))
        elif kind in (_SET, _PUSH, _DELETE):
            try:
                self._change(record)
            except (LookupError, TypeError, AttributeError, ValueError):
                raise InvalidParamsError("k", "names nothing in the chat") from None

    def _change(self, record: Json) -> None:
        *path, key = record["k"]
        holder: Any = self._chat
        for step in path:
            holder = holder.setdefault(step, {}) if isinstance(holder, dict) else holder[step]
        if record["kind"] == _SET:
            holder[key] = record.get("v")
        elif record["kind"] == _DELETE:
            holder[key] = None
        else:
            old = (holder.get(key) if isinstance(holder, dict) else holder[key]) or []
            holder[key] = old[: record.get("i")] + (record.get("v") or [])

    def transcript(self) -> Transcript:
        self.steps, self.reading = [], None
        for request in tables(self._chat.get("requests")):
            self._request(request)
        chosen = table(table(self._chat.get("inputState")).get("selectedModel"))
        self.window = count(table(chosen.get("metadata")).get("maxInputTokens"))
        self.title = text(self._chat.get("customTitle"))
        return super().transcript()

    def _request(self, request: Json) -> None:
        facts = table(table(request.get("result")).get("metadata"))
        self.model = text(request.get("modelId")) or self.model
        rendered = _text_in(facts.get("renderedUserMessage"))
        typed = rendered or text(table(request.get("message")).get("text"))
        for content in filter(None, [_text_in(facts.get("renderedGlobalContext")), typed]):
            self.steps.append(Said({"role": "user", "content": content}))
        shown = "".join(
            text(part.get("value"))
            for part in tables(request.get("response"))
            if "kind" not in part
        )
        last_call = len(self.steps)
        for step in tables(facts.get("toolCallRounds")) or [{"response": shown}]:
            last_call = len(self.steps)
            self.steps += _round(step, table(facts.get("toolCallResults")))
            summary = table(facts.get("summary"))
            if step.get("id") and summary.get("toolCallRoundId") == step["id"]:
                self.steps.append(Condensed(text(summary.get("text")), automatic=True))
        if tokens := count(facts.get("promptTokens")) or count(request.get("promptTokens")):
            self.reading = Reading(tokens, last_call)


def _round(step: Json, results: Json) -> Iterator[Said]:
    calls = [
        chat_call(text(call.get("id")), text(call.get("name")), call.get("arguments"))
        for call in tables(step.get("toolCalls"))
    ]
    if calls or text(step.get("response")):
        yield Said(chat_reply(text(step.get("response")), calls))
    for call in calls:
        if call["id"] in results:
            content = _text_in(results[call["id"]])
            yield Said({"role": "tool", "tool_call_id": call["id"], "content": content})


def _text_in(node: Any) -> str:
    """The text of a rendered prompt, which is a tree of nodes."""
    pieces: list[str] = []

    def collect(value: Any) -> None:
        if isinstance(value, str):
            pieces.append(value)
        elif isinstance(value, list):
            for child in value:
                collect(child)
        elif isinstance(value, dict):
            if value.get("lineBreakBefore") and pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            for key in ("text", "content", "value", "node", "children"):
                collect(value.get(key))

    collect(node)
    return "".join(pieces)
