"""Taking messages in: reading, offloading and weighing them before the log is locked."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from context_lsp import formats
from context_lsp.analysis.calls import one_line
from context_lsp.analysis.words import typed_text
from context_lsp.compaction.stubs import offload_stub
from context_lsp.core.events import Appended
from context_lsp.core.limits import MAX_MESSAGE_BYTES, MIB
from context_lsp.core.message import Message, Result, Weight, utf8_size
from context_lsp.core.view import Mask
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.wire import Json
from context_lsp.sessions.frame import RECALL, Frame
from context_lsp.sessions.session import Session
from context_lsp.store.database import encode
from context_lsp.store.folder import Folder

# Below this many bytes, a thread would cost more than it saves.
_QUICK = 50_000
_PREVIEW_TOKENS = 500
_NOTICE_TOKENS = 50


class Arrival(NamedTuple):
    raw: Json
    message: Message
    encoded: str


class Batch(NamedTuple):
    """Messages that are ready for the log, if the next id is still the first of `event.ids`."""

    event: Appended
    rows: list[tuple[int, str, str]]
    outputs: dict[str, str]

    def record(self, session: Session, key: str | None = None, digest: str = "") -> None:
        for path, text in self.outputs.items():
            session.folder.write(path, text)
        session.database.add_entries(session.number, self.rows)
        title = "" if session.state.first_words else self.event.title
        session.record(
            replace(self.event, epoch=session.epoch, key=key, digest=digest, title=title)
        )


def read_arrivals(format: str, raws: Sequence[Json], where: str, first: int = 0) -> list[Arrival]:
    arrivals = []
    for index, raw in enumerate(raws, first):
        message = formats.parse_message(format, raw, f"{where}[{index}]")
        encoded = encode(raw)
        # Escapes make the stored form larger than what was sent.
        if len(encoded) > MAX_MESSAGE_BYTES and _sent_size(raw) > MAX_MESSAGE_BYTES:
            raise RequestFailedError(
                "tooLarge",
                f"{where}[{index}] is larger than {MAX_MESSAGE_BYTES // MIB} MiB. Send less of it.",
            )
        arrivals.append(Arrival(raw, message, encoded))
    return arrivals


class Intake:
    """`is_recalled` tells a page of recall, which is never offloaded again."""

    def __init__(
        self,
        frame: Frame,
        folder: Folder,
        room: int | None,
        is_recalled: Callable[[Result], bool] = lambda result: False,
    ) -> None:
        self._frame = frame
        self._folder = folder
        # What the window leaves for messages; `None` where nothing is to be offloaded.
        self._room = room if frame.policy.large_output_bytes else None
        self._is_recalled = is_recalled

    async def batch(self, arrivals: Sequence[Arrival], first_id: int) -> Batch:
        if self._frame.counter.is_ready and sum(len(each.encoded) for each in arrivals) < _QUICK:
            return self.batch_now(arrivals, first_id)
        return await asyncio.to_thread(self.batch_now, arrivals, first_id)

    def batch_now(self, arrivals: Sequence[Arrival], first_id: int) -> Batch:
        format, counter = self._frame.config.format, self._frame.counter
        ids = list(range(first_id, first_id + len(arrivals)))
        weights: list[Weight] = []
        offloads, outputs = [], {}
        recall_calls: set[str] = set()
        media_bytes, title = 0, ""
        for entry_id, (raw, message, _) in zip(ids, arrivals, strict=True):
            recall_calls.update(call.id for call in message.calls if call.name == RECALL)
            stubs = {}
            for index, part in enumerate(message.parts):
                if isinstance(part, Result) and part.call_id not in recall_calls:
                    if not self._is_too_large(part):
                        continue
                    path = self._folder.output_path(entry_id, index)
                    outputs[path] = part.text
                    stubs[index] = self._stub(part.text, entry_id, path)
            if stubs:
                offloads.append(Mask(entry_id, stubs, offloaded=True))
                shown = formats.replace_parts(format, raw, message, stubs)
                message = formats.parse_message(format, shown)
            weights.append(counter.weigh(message))
            media_bytes += message.media_bytes
            if not title and message.role == "user":
                title = one_line(typed_text(message), 60)
        event = Appended(
            ids, weights, counter.key, 0, tuple(offloads), media_bytes=media_bytes, title=title
        )
        rows = [(i, format, arrival.encoded) for i, arrival in zip(ids, arrivals, strict=True)]
        return Batch(event, rows, outputs)

    def _is_too_large(self, result: Result) -> bool:
        if self._room is None or result.name == RECALL:
            return False
        size = utf8_size(result.text)
        # A stub is no gain over a result of its own size.
        most = max(self._room // 2, 4 * _NOTICE_TOKENS)
        large = size > self._frame.policy.large_output_bytes or (
            size > most and self._frame.counter.text(result.text) > most
        )
        return large and not self._is_recalled(result)

    def _stub(self, text: str, entry_id: int, path: str) -> str:
        counter = self._frame.counter
        preview = min(_PREVIEW_TOKENS, max(0, self._room or 0) // 8, len(text) // 12)
        tokens = _NOTICE_TOKENS + counter.text(path) + preview
        return offload_stub(text, entry_id, path, tokens, counter)


def _sent_size(value: object) -> int:
    if isinstance(value, dict):
        return sum(utf8_size(key) + _sent_size(child) + 4 for key, child in value.items())
    if isinstance(value, list):
        return sum(_sent_size(child) + 1 for child in value)
    return utf8_size(str(value)) + 2
