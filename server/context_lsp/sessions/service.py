"""The protocol's requests, with no transport. Each takes its params and gives its result."""

import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from msgspec import convert, to_builtins
from msgspec.structs import replace

from context_lsp.compaction.window.strategy import with_edited_summary
from context_lsp.core import events
from context_lsp.protocol import params, results
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.setup import Settings
from context_lsp.protocol.wire import Json
from context_lsp.sessions import appending, checkpoints, creating, forking, preparing
from context_lsp.sessions.compactor import Compactor, Draft, Job, OvertakenError
from context_lsp.sessions.configuring import change_to, configured, find_limits, setup_of
from context_lsp.sessions.host import Host
from context_lsp.sessions.recall import check_entry, recall
from context_lsp.sessions.registry import Registry
from context_lsp.sessions.timeline import timeline
from context_lsp.summarizers.model import Progress

_MOST_PREVIEWS = 16


def default_home() -> Path:
    if home := os.environ.get("CONTEXT_LSP_HOME"):
        return Path(home).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("context-lsp", appauthor=False)


class Service:
    """With no `home`, it keeps its sessions in memory."""

    def __init__(self, host: Host, home: Path | None) -> None:
        self._host = host
        self._registry = Registry(host, home, {})
        self._previews: dict[tuple[str, str], Draft] = {}
        self._recalled: set[int] = set()

    def set_defaults(self, settings: Settings) -> None:
        defaults = to_builtins(settings)
        if defaults != self._registry.defaults:
            for compactor in self._registry.set_defaults(defaults):
                compactor.announce_if_there()

    def close(self) -> None:
        self._registry.close()

    async def measure(self, given: params.MeasureParams) -> results.Breakdown:
        with closing(Registry(Host(), None, self._registry.defaults)) as scratch:
            made = await creating.create(scratch, self._host, given, given.body, offload=False)
            return made.breakdown(bool(given.detail))

    async def measure_session(self, given: params.UpdateParams, detail: bool) -> results.Breakdown:
        """The breakdown that a session would have after an update, which is not made."""
        async with self._reading(given.session_id) as compactor:
            config, body = compactor.session.state.config, compactor.session.body()
        limits = await find_limits(config, given, self._host.secret, assume=True)
        model, window = limits.get("model", config.model), limits.get("window", config.window)
        setup = convert(
            {"model": model, "window": window, "format": config.format}, params.MeasureParams
        )
        return await self.measure(replace(setup, body=body, detail=detail))

    async def create(self, given: params.CreateParams) -> results.SessionResult:
        if given.parent_id is not None:
            await self._registry.open(given.parent_id)
        made = await creating.create(self._registry, self._host, given, given.body, given.parent_id)
        return results.SessionResult(session_id=made.session.id, breakdown=made.announce())

    async def import_file(self, given: params.ImportParams) -> results.ImportResult:
        made, source = await creating.import_file(self._registry, self._host, given)
        return results.ImportResult(
            session_id=made.session.id, source=source, breakdown=made.announce()
        )

    async def update(self, given: params.UpdateParams) -> results.BreakdownResult:
        async with self._changing(given.session_id) as compactor:
            session = compactor.session
            limits = await find_limits(session.state.config, given, self._host.secret)
            with session.writing():
                old = session.state.config
                new = configured(old, given, limits, self._registry.defaults)
                if change := change_to(old, new):
                    session.record(change)
                    session.settle()
            switched = (new.model, new.window) != (old.model, old.window)
            compactor.start_if_due("modelSwitch" if switched else "threshold")
            return results.BreakdownResult(breakdown=compactor.announce())

    async def get(self, given: params.GetParams) -> results.GetResult:
        async with self._reading(given.session_id) as compactor:
            state = compactor.session.state
            return results.GetResult(
                setup=setup_of(state.config, state.title),
                last_id=state.last_id,
                read_only=state.config.follows is not None,
                breakdown=compactor.breakdown(),
            )

    async def append(self, given: params.AppendParams) -> results.AppendResult:
        async with self._changing(given.session_id) as compactor:
            ids = await appending.append(compactor.session, given, self._recalled)
            compactor.start_if_due()
            return results.AppendResult(ids=ids, breakdown=compactor.announce())

    async def prepare(self, given: params.PrepareParams) -> results.PrepareResult:
        return await preparing.prepare(await self._registry.open(given.session_id), given.rejected)

    async def export(self, session_id: str) -> Json:
        """The body as it stands, whether or not it fits."""
        async with self._reading(session_id) as compactor:
            return compactor.session.body()

    async def breakdown(self, given: params.BreakdownParams) -> results.Breakdown:
        async with self._reading(given.session_id) as compactor:
            return compactor.breakdown(bool(given.detail), given.draft or "")

    async def compact(
        self, given: params.CompactParams, progress: Progress, settings: Settings | None = None
    ) -> results.CompactResult:
        """`settings` hold for as long as this service runs, and are not stored."""
        async with self._changing(given.session_id) as compactor:
            session = compactor.session
            if settings:
                session.override(to_builtins(settings))
        job = Job("manual", given.target_tokens, given.focus or "", progress)
        if not given.preview:
            checkpoint = await compactor.run(job, lambda: True)
            return results.CompactResult(checkpoint=checkpoint, breakdown=compactor.breakdown())
        draft = await compactor.preview(job)
        async with self._reading(given.session_id):
            if draft is None:
                return results.CompactResult(checkpoint=None, breakdown=compactor.breakdown())
            if session.state.disturbed != draft.basis:
                raise OvertakenError
            preview_id = secrets.token_hex(8)
            self._previews[session.id, preview_id] = draft
            for oldest in list(self._previews)[:-_MOST_PREVIEWS]:
                del self._previews[oldest]
            preview = checkpoints.preview_of(checkpoints.drafted(session, draft.proposal, "manual"))
            return results.CompactResult(
                checkpoint=preview, preview_id=preview_id, breakdown=compactor.breakdown()
            )

    async def apply_preview(self, given: params.ApplyPreviewParams) -> results.CheckpointResult:
        async with self._changing(given.session_id) as compactor:
            stale = RequestFailedError(
                "stalePreview",
                "This preview is gone, or the session has changed since. Preview again.",
            )
            draft = self._previews.get((given.session_id, given.preview_id))
            if draft is None:
                raise stale
            if given.summary is not None:
                draft = draft._replace(proposal=with_edited_summary(draft.proposal, given.summary))
                if compactor.session.state.disturbed == draft.basis:
                    checkpoints.check_fits(compactor.session, draft.proposal)
            try:
                checkpoint = compactor.land(draft, "manual")
            except OvertakenError:
                raise stale from None
            breakdown = compactor.announce()
            compactor.tell("completed", "manual", checkpoint)
            return results.CheckpointResult(checkpoint=checkpoint, breakdown=breakdown)

    async def undo(self, given: params.UndoParams) -> results.CheckpointResult:
        async with self._changing(given.session_id) as compactor:
            session = compactor.session
            with session.writing():
                if not session.state.standing:
                    raise RequestFailedError("nothingToUndo", "There is no compaction to undo.")
                undone = session.state.checkpoints[session.state.standing[-1]]
                session.record(events.Undone(undone.number))
                session.settle()
            checkpoint = checkpoints.report_of(session, undone)
            return results.CheckpointResult(checkpoint=checkpoint, breakdown=compactor.announce())

    async def checkpoints(self, given: params.CheckpointsParams) -> results.CheckpointsResult:
        async with self._reading(given.session_id) as compactor:
            known = compactor.session.state.checkpoints
            if given.number is not None and given.number not in known:
                raise InvalidParamsError("number", f"there is no checkpoint {given.number}")
            numbers = [given.number] if given.number else sorted(known, reverse=True)
            told = [checkpoints.report_of(compactor.session, known[number]) for number in numbers]
            return results.CheckpointsResult(checkpoints=told)

    async def timeline(self, given: params.TimelineParams) -> results.TimelineResult:
        async with self._reading(given.session_id) as compactor:
            return timeline(compactor.session, given)

    async def pin(self, given: params.PinParams) -> results.BreakdownResult:
        async with self._changing(given.session_id) as compactor:
            session = compactor.session
            with session.writing():
                check_entry(session, given.id, "id")
                if given.pinned != (given.id in session.state.pins):
                    session.record(events.Pinned(given.id, given.pinned))
                    session.settle()
            return results.BreakdownResult(breakdown=compactor.announce())

    async def recall(self, given: params.RecallParams) -> results.RecallResult:
        async with self._reading(given.session_id) as compactor:
            result = await recall(compactor.session, given)
            self._recalled.add(hash(result.text))
            return result

    async def rewind(self, given: params.RewindParams) -> results.BreakdownResult:
        async with self._changing(given.session_id) as compactor:
            session = compactor.session
            with session.writing():
                if given.to_id:
                    check_entry(session, given.to_id, "toId")
                if given.to_id < session.state.last_id:
                    session.record(events.Rewound(given.to_id))
                    session.settle()
            return results.BreakdownResult(breakdown=compactor.announce())

    async def fork(self, given: params.ForkParams) -> results.SessionResult:
        async with self._reading(given.session_id) as compactor:
            source = compactor.session
            point = forking.fork_point(source, given)
            made = self._registry.create(lambda fork: forking.fill_fork(source, fork, *point))
            return results.SessionResult(session_id=made.session.id, breakdown=made.announce())

    async def list_sessions(self, given: params.ListParams) -> results.ListResult:
        listings = [each | {"sessionId": key} for key, each in self._registry.database.listings()]
        sessions = convert(listings[::-1], list[results.SessionInfo])
        return results.ListResult(
            sessions=sorted(sessions, key=lambda s: s.updated_at, reverse=True)
        )

    async def delete(self, given: params.DeleteParams) -> None:
        await self._registry.delete(given.session_id)

    @asynccontextmanager
    async def _reading(self, session_id: str) -> AsyncIterator[Compactor]:
        compactor = await self._registry.open(session_id)
        waits = compactor.session.lock.locked()
        async with compactor.session.lock:
            if waits:
                compactor.session.refresh()
            yield compactor

    @asynccontextmanager
    async def _changing(self, session_id: str) -> AsyncIterator[Compactor]:
        async with self._reading(session_id) as compactor:
            compactor.session.check_writable()
            yield compactor
