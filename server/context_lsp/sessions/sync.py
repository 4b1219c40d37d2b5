"""`context/sync`: for a client that keeps its own history, and sends all of it each time.

The request is matched by content with the session that has the longest start of it. What is new is
appended. Where the two part ways, the request goes on in a copy, so that nothing is lost.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal
from weakref import WeakValueDictionary

from msgspec.structs import replace

from context_lsp import formats
from context_lsp.analysis.words import is_summary
from context_lsp.compaction.contract import Proposal
from context_lsp.core.events import Matched, Rewound
from context_lsp.core.state import reaches
from context_lsp.core.stored_setup import StoredSetup
from context_lsp.core.view import Item, Summary, arrange, masked
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.params import SyncParams
from context_lsp.protocol.results import SyncResult
from context_lsp.protocol.wire import Json
from context_lsp.sessions import checkpoints
from context_lsp.sessions.configure import configured, record_setup, with_request
from context_lsp.sessions.conversation import Conversation
from context_lsp.sessions.fork import copy_history
from context_lsp.sessions.intake import Arrival, read_arrivals, record_arrivals
from context_lsp.sessions.limits import find_limits
from context_lsp.sessions.matching import checksum, common_start, last_entry, prefix_hashes
from context_lsp.sessions.prepare import prepare
from context_lsp.sessions.registry import Registry
from context_lsp.sessions.session import Session
from context_lsp.sessions.usage import prepared_body, record_usage


class Incoming:
    """A request, taken apart."""

    def __init__(self, params: SyncParams) -> None:
        self.params = params
        self.format = params.format or formats.detect_format(params.body)
        self.request = formats.split_body(self.format, params.body)
        self.sums = [checksum(formats.fingerprint(self.format, m)) for m in self.request.history]
        self.hashes = prefix_hashes(f"{self.format} {params.conversation}", self.sums)
        model = params.model or params.body.get("model")
        if not (model and isinstance(model, str)):
            raise InvalidParamsError("model", "is required, unless `body` names one")
        self.model = model

    def arrivals(self, start: int) -> list[Arrival]:
        where = f"body.{formats.history_key(self.format)}"
        return read_arrivals(self.format, self.request.history[start:], where, start)


class _BranchedError(Exception):
    """The session holds messages that the request does not."""


class Syncing:
    def __init__(self, sessions: Registry) -> None:
        self._sessions = sessions
        # Two requests that open alike must not both make a session.
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def sync(self, params: SyncParams) -> SyncResult:
        incoming = await asyncio.to_thread(Incoming, params)
        opening = incoming.hashes[0 if params.conversation or not incoming.sums else 1]
        lock = self._locks.setdefault(opening, asyncio.Lock())
        while True:
            try:
                async with lock:
                    session = await self._store(incoming)
                rejected = params.rejected
                if rejected and not rejected.prepare_id:
                    rejected = replace(rejected, prepare_id=params.prepare_id)
                prepared = await prepare(session, rejected, partial(_body, incoming))
            except _BranchedError:
                # Another request moved the session on meanwhile.
                continue
            return SyncResult(
                session_id=session.id,
                body=prepared.body,
                changed=prepared.body is not params.body,
                prepare_id=prepared.prepare_id,
                breakdown=prepared.breakdown,
            )

    async def preview(self, params: SyncParams) -> Json:
        """The body with the edits that stand. It is `params.body` itself if there are none."""
        incoming = await asyncio.to_thread(Incoming, params)
        session = self._find(incoming)
        return await session.read(partial(_edited, incoming)) if session else params.body

    def _find(self, incoming: Incoming) -> Session | None:
        # With no id, an empty start is no sign of the same conversation.
        skipped = 0 if incoming.params.conversation or not incoming.sums else 1
        session_id = self._sessions.database.longest_match(incoming.hashes[skipped:])
        return self._sessions.get(session_id) if session_id else None

    async def _store(self, incoming: Incoming) -> Session:
        if (session := self._find(incoming)) is None:
            limits = await self._limits(StoredSetup(), incoming)
            return await self._sessions.create(partial(_record, incoming, limits))
        try:
            old = await session.read(lambda conversation: conversation.state.setup, quick=True)
            limits = await self._limits(old, incoming)
            with suppress(_BranchedError):
                await session.commit(partial(_record, incoming, limits))
                return session
            return await self._sessions.create_from(session, partial(_branch, incoming, limits))
        except RequestFailedError as error:
            if error.reason != "unknownSession":
                raise
            return await self._store(incoming)

    async def _limits(self, old: StoredSetup, incoming: Incoming) -> dict[str, Any]:
        given = replace(incoming.params, model=incoming.model)
        # The same window again must not replace one that a refusal has taught.
        if (given.model, given.window) == (old.model, old.chosen_window):
            given = replace(given, window=None)
        limits = await find_limits(old, given, self._sessions.host.secret, assume=True)
        return limits | {"chosen_window": incoming.params.window}


def _record(incoming: Incoming, limits: dict[str, Any], conversation: Conversation) -> None:
    state, params = conversation.state, incoming.params
    kept = common_start(conversation, incoming.sums)
    arrivals = incoming.arrivals(kept)
    dropped = state.ids_after(last_entry(conversation, kept))
    course = _course(incoming, conversation, kept, dropped, arrivals) if dropped else "append"
    if course == "branch":
        raise _BranchedError
    answered = prepared_body(conversation, params.prepare_id, None) if state.prepared else None
    if params.usage is not None and answered:
        record_usage(conversation, answered, params.usage)
    given = replace(params, format=incoming.format)
    setup = configured(replace(state.setup, tools=()), given, limits, conversation.defaults)
    record_setup(
        conversation, replace(with_request(setup, incoming.request), synced=True, notices=())
    )
    if course == "replace":
        conversation.record(Rewound(dropped[0] - 1))
    elif course == "restart":
        kept, arrivals, answered = 0, incoming.arrivals(0), None
        _record_restart(conversation)
    # Each rewrite costs a cache miss, so nothing is offloaded unless the client asks for that.
    offload = "largeOutputBytes" in setup.settings
    epoch = answered.epoch if answered else None
    ids = record_arrivals(conversation, arrivals, offload=offload, epoch=epoch)
    if ids or kept != len(state.matched) or conversation.change.events:
        conversation.record(Matched(kept, list(zip(incoming.sums[kept:], ids, strict=True))))
        conversation.change.prefixes = dict(enumerate(incoming.hashes[kept:], kept))


def _course(
    incoming: Incoming,
    conversation: Conversation,
    kept: int,
    dropped: list[int],
    arrivals: Sequence[Arrival],
) -> Literal["branch", "replace", "restart"]:
    """For a request that lacks the session's last entries. Only an id shows that it is the same."""
    if not incoming.params.conversation:
        return "branch"
    gone, new = [e.message for e in conversation.entries(dropped)], [a.message for a in arrivals]
    if not any(message.role == "assistant" for message in gone):
        # Agents add to a message that got no answer, and send it again.
        said = "\n".join(message.text for message in new)
        return "replace" if all(message.text in said for message in gone) else "branch"
    start = conversation.entries([entry_id for _, entry_id in conversation.state.matched[:kept]])
    if any(entry.message.role == "assistant" for entry in start):
        return "branch"
    # Its own compaction leaves at most the opening, then a summary, and perhaps its last turns.
    compacted = any(message.role == "assistant" or is_summary(message.prose) for message in new)
    return "restart" if compacted else "branch"


def _record_restart(conversation: Conversation) -> None:
    state = conversation.state
    agent = state.setup.agent or "the client"
    proposal = Proposal((Summary(state.ids[0], state.last_id, ""),), f"Compacted by {agent}", agent)
    checkpoint = checkpoints.drafted(conversation, proposal, "manual")
    checkpoints.record(conversation, replace(checkpoint, by_agent=True))


def _branch(
    incoming: Incoming, limits: dict[str, Any], source: Conversation, copy: Conversation
) -> None:
    state, kept = source.state, common_start(source, incoming.sums)
    record_setup(copy, replace(state.setup, fork_of=source.id))
    if kept:
        copy_history(source, copy, last_entry(source, kept), state.standing)
        copy.record(Matched(0, state.matched[:kept]))
    _record(incoming, limits, copy)
    copy.change.prefixes = dict(enumerate(incoming.hashes))


def _body(incoming: Incoming, conversation: Conversation) -> Json:
    if common_start(conversation, incoming.sums) != max(
        len(incoming.sums), len(conversation.state.matched)
    ):
        raise _BranchedError
    conversation.render()
    return _edited(incoming, conversation)


def _edited(incoming: Incoming, conversation: Conversation) -> Json:
    """The request, with those edits that cover only messages which it has."""
    state, kept = conversation.state, common_start(conversation, incoming.sums)
    own = {
        i: raw for (_, i), raw in zip(state.matched[:kept], incoming.request.history, strict=False)
    }
    first, last = next(iter(own), 0), last_entry(conversation, kept)
    standing = (state.checkpoints[number] for number in state.standing)
    edits = [edit for c in standing if first <= reaches(c) <= last for edit in c.edits]
    offloads = [mask for entry_id, mask in state.offloads.items() if entry_id in own]
    if not (edits or offloads):
        return incoming.params.body
    view = conversation.view._replace(
        slots=arrange([*own], edits), masks=masked({}, [*offloads, *edits])
    )
    items = [
        item if item.masked or not item.entry_id else replace(item, raw=own[item.entry_id])
        for item in conversation.cache.copy().items(view, conversation.entries)
    ]
    weigh = conversation.renderer.counter.weigh
    items += [Item(incoming.format, raw, m, weigh(m)) for raw, m in incoming.arrivals(kept)]
    return formats.with_history(incoming.format, incoming.model, incoming.params.body, items)
