"""Gemini CLI: one document in older versions, and lines that amend it in newer ones."""

from typing import NamedTuple

from context_lsp.agent_logs.reader import LogReader, count, table, tables, text
from context_lsp.core.transcript import Condensed, Reading, Said, Transcript
from context_lsp.formats import parse_message
from context_lsp.protocol.wire import Json

_SUMMARY_MARK = "<state_snapshot>"


class _Turn(NamedTuple):
    message: Said
    # Those that a reply's own record holds. The next record may hold them again.
    results: Said | None = None
    is_results: bool = False


class GeminiReader(LogReader):
    source = "gemini-cli"
    format = "gemini"

    def __init__(self) -> None:
        super().__init__()
        # Since the last compaction, by id. `steps` has those before it.
        self._turns: dict[str, _Turn] = {}
        self._inputs: dict[str, int] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        header = "sessionId" in record and "projectHash" in record
        return header or "$set" in record or record.get("type") == "gemini"

    def feed(self, record: Json) -> None:
        fields = table(record.get("$set")) or record
        self.title = text(fields.get("summary")) or self.title
        if isinstance(fields.get("messages"), list):
            self._replace(tables(fields["messages"]))
        elif (target := text(record.get("$rewindTo"))) in self._turns:
            ids = list(self._turns)
            self._turns = {key: self._turns[key] for key in ids[: ids.index(target)]}
        else:
            self._add(record)

    def transcript(self) -> Transcript:
        transcript = super().transcript()
        transcript.steps, transcript.reading = self._unrolled()
        return transcript

    def _unrolled(self) -> tuple[list[Said | Condensed], Reading | None]:
        steps, reading = list(self.steps), self.reading
        turns = list(self._turns.items())
        for index, (turn_id, turn) in enumerate(turns):
            if tokens := self._inputs.get(turn_id):
                reading = Reading(tokens, len(steps))
            steps.append(turn.message)
            if turn.results and not (index + 1 < len(turns) and turns[index + 1][1].is_results):
                steps.append(turn.results)
        return steps, reading

    def _replace(self, records: list[Json]) -> None:
        for index, record in enumerate(records[:3] if self._turns else ()):
            raw = {"role": "user", "parts": _parts(record.get("content"))}
            prose = parse_message(self.format, raw).prose if record.get("type") == "user" else ""
            if _SUMMARY_MARK in prose and text(record.get("id")) not in self._turns:
                self.steps, self.reading = self._unrolled()
                self.steps.append(Condensed(prose))
                self._inputs = {}
                kept = records[:index] + records[index + 1 :]
                records = [each | {"tokens": None} for each in kept]
                break
        else:
            # The summary comes back with every later rewrite of the history.
            summaries = {step.summary for step in self.steps if isinstance(step, Condensed)}
            records = [each for each in records if _plain(each) not in summaries]
        self._turns = {}
        for record in records:
            self._add(record)

    def _add(self, record: Json) -> None:
        turn_id = text(record.get("id")) or f"#{len(self._turns)}"
        parts = _parts(record.get("content"))
        if record.get("type") == "user":
            said = self.said({"role": "user", "parts": parts})
            answers = any("functionResponse" in part for part in parts)
            self._turns[turn_id] = _Turn(said, is_results=answers)
        elif record.get("type") == "gemini":
            calls = tables(record.get("toolCalls"))
            if not any("functionCall" in part for part in parts):
                keys = ("id", "name", "args")
                parts += [
                    {"functionCall": {k: call[k] for k in keys if k in call}} for call in calls
                ]
            results = [part for call in calls for part in tables(call.get("result"))]
            self._turns[turn_id] = _Turn(
                self.said({"role": "model", "parts": parts}),
                self.said({"role": "user", "parts": results}) if results else None,
            )
            self.model = text(record.get("model")) or self.model
            if tokens := count(table(record.get("tokens")).get("input")):
                self._inputs[turn_id] = tokens


def _parts(content: object) -> list[Json]:
    listed = content if isinstance(content, list) else [content]
    return tables([{"text": part} if isinstance(part, str) else part for part in listed if part])


def _plain(record: Json) -> str:
    return "\n".join(text(part.get("text")) for part in _parts(record.get("content")))
