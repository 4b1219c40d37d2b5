"""Running a session's compactions, one at a time: by hand, in the background, or for `prepare`.

A compaction holds the session's lock only to take its snapshot and to land.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from context_lsp.compaction.chain.limits import chain_limits
from context_lsp.compaction.chain.strategy import Chain
from context_lsp.compaction.contract import Goal, Proposal, Snapshot
from context_lsp.compaction.window.strategy import compact_window
from context_lsp.protocol.errors import RequestFailedError, UserError
from context_lsp.protocol.results import Breakdown, Checkpoint, DidChange, DidCompact, Trigger
from context_lsp.sessions import checkpoints
from context_lsp.sessions.authors import Authors
from context_lsp.sessions.gauge import breakdown_of, fixed_tokens
from context_lsp.sessions.host import Host
from context_lsp.sessions.session import Session
from context_lsp.sessions.snapshots import take_snapshot
from context_lsp.summarizers.model import Model, Progress

logger = logging.getLogger(__name__)


class Job(NamedTuple):
    trigger: Trigger
    target: int | None = None
    focus: str = ""
    progress: Progress = lambda what, share: None


class Draft(NamedTuple):
    proposal: Proposal
    # `State.disturbed` at the time of the snapshot.
    basis: int
    # Why the built-in summarizer stood in, if it did.
    fault: str | None = None


class OvertakenError(RequestFailedError):
    def __init__(self) -> None:
        super().__init__(
            "conflict", "The session was changed while it was being compacted. Compact again."
        )


class Compactor:
    def __init__(self, session: Session, host: Host) -> None:
        self.session = session
        self._host = host
        self._authors = Authors(session, host)
        self._chain = Chain()
        self._turn = asyncio.Lock()
        self._background: asyncio.Task[None] | None = None
        self._is_scheduled = False
        self._running = False
        # After a compaction that left little room, the next waits until the history has grown.
        self._quiet: tuple[int, int] = (0, 0)

    def breakdown(self, detail: bool = False, draft: str = "") -> Breakdown:
        return breakdown_of(
            self.session,
            compacting=self._running or self._is_scheduled,
            notices=self._authors.notices,
            detail=detail,
            draft=draft,
        )

    def announce(self) -> Breakdown:
        breakdown = self.breakdown()
        self._host.changed(DidChange(session_id=self.session.id, breakdown=breakdown))
        return breakdown

    def announce_if_there(self) -> None:
        """For news that no request asked for: the session may have been deleted meanwhile."""
        try:
            self.session.refresh()
            self.announce()
        except UserError as error:
            logger.info("No breakdown for %s: %s", self.session.id, error)

    def start_if_due(self, trigger: Trigger = "threshold") -> None:
        if self._background is None and not self._running and self._is_due():
            self._is_scheduled = True
            self._background = asyncio.ensure_future(self._in_background(trigger))

    def stop(self) -> None:
        if self._background:
            self._background.cancel()

    def has_chain_work(self) -> bool:
        frame = self.session.frame
        if frame.policy.strategy != "chain" or not frame.policy.auto_compact:
            return False
        # An undo would be pointless if the very next body put the summaries back.
        if self.session.state.next_id_at_undo == self.session.state.next_id:
            return False
        limits = chain_limits(frame.policy.chain, os.environ)
        return self._chain.has_work(self.session.items(), frame.system_text, limits)

    async def run(self, job: Job, still_needed: Callable[[], bool]) -> Checkpoint | None:
        """Wait for any compaction under way, and then compact if that is `still_needed`."""
        async with self._turn:
            self.session.refresh()
            return await self._told(job) if still_needed() else None

    async def preview(self, job: Job) -> Draft | None:
        async with self._turn:
            self._running = True
            try:
                return await self._draft(job)
            finally:
                self._running = False

    def land(self, draft: Draft, trigger: Trigger) -> Checkpoint:
        """Call it with the session's lock."""
        session = self.session
        with session.writing():
            if session.state.disturbed != draft.basis:
                raise OvertakenError
            checkpoint = checkpoints.drafted(session, draft.proposal, trigger)
            report = checkpoints.land(session, checkpoint, draft.proposal)
            session.settle()
        self._chain.landed()
        return report

    def tell(
        self,
        status: Literal["inProgress", "completed", "failed", "cancelled"],
        trigger: Trigger,
        checkpoint: Checkpoint | None = None,
        error: str | None = None,
    ) -> None:
        self._host.compacted(
            DidCompact(
                session_id=self.session.id,
                status=status,
                trigger=trigger,
                checkpoint=checkpoint,
                error=error,
            )
        )

    def _is_due(self) -> bool:
        session, frame = self.session, self.session.frame
        policy, compact_at = frame.policy, frame.budget.compact_at
        if not policy.auto_compact or policy.strategy == "chain":
            return False
        if session.state.paused or frame.config.follows:
            return False
        used = session.reading().used
        quiet = self._quiet[1] if self._quiet[0] == session.state.disturbed else 0
        return used >= max(compact_at, quiet) and fixed_tokens(session) < compact_at

    async def _in_background(self, trigger: Trigger) -> None:
        try:
            # It may be overtaken by a change, or by so many messages that it is due again.
            while self._is_due():
                with suppress(OvertakenError):
                    await self.run(Job(trigger), self._is_due)
        except UserError as error:
            # The client has been told, and `prepare` will say it again if it matters.
            logger.info("Background compaction failed: %s", error)
        except Exception:
            logger.exception("Background compaction failed")
        finally:
            self._background = None
        if self._is_scheduled:
            self._is_scheduled = False
            self.announce_if_there()

    async def _told(self, job: Job) -> Checkpoint | None:
        self._running = True
        self.tell("inProgress", job.trigger)
        try:
            self.announce()
            checkpoint = None
            before = self.session.reading().used
            self._stay_quiet(before)
            if draft := await self._draft(job):
                async with self.session.lock:
                    grown = self.session.reading().used - before
                    checkpoint = self.land(draft, job.trigger)
                    self._stay_quiet(checkpoint.tokens_after - grown)
        except (asyncio.CancelledError, OvertakenError):
            self._end("cancelled", job)
            raise
        except Exception as error:
            self._end("failed", job, error=str(error))
            raise
        self._end("completed", job, checkpoint, draft.fault if draft else None)
        return checkpoint

    def _end(
        self,
        status: Literal["completed", "failed", "cancelled"],
        job: Job,
        checkpoint: Checkpoint | None = None,
        error: str | None = None,
    ) -> None:
        self._running = self._is_scheduled = False
        self.announce_if_there()
        self.tell(status, job.trigger, checkpoint, error)

    def _stay_quiet(self, used: int) -> None:
        state = self.session.state
        self._quiet = state.disturbed, used + state.config.window // 20

    async def _draft(self, job: Job) -> Draft | None:
        session = self.session
        async with session.lock:
            session.refresh()
            basis, policy, goal = session.state.disturbed, session.frame.policy, self._goal(job)
            by_hand = job.trigger == "manual" and job.target is None
            chained = job.trigger == "chain" or (by_hand and policy.strategy == "chain")
            snapshot = await take_snapshot(session, whole=not chained)

        def propose(model: Model | None) -> Awaitable[Proposal | None]:
            if chained:
                return self._propose_chain(snapshot, job, model)
            return compact_window(snapshot, goal, model, job.progress)

        fault = None
        try:
            model = await self._authors.model(job.trigger)
            proposal = await propose(model)
            if model and proposal and proposal.summarizer == model.name:
                self._authors.succeeded()
        except RequestFailedError as error:
            if error.reason != "summaryFailed" or job.trigger == "manual":
                raise
            self._authors.failed(error)
            proposal, fault = await propose(None), str(error)
        if proposal is None and job.target is not None:
            self._check_met(job.target)
        return Draft(proposal, basis, fault) if proposal else None

    def _propose_chain(
        self, snapshot: Snapshot, job: Job, model: Model | None
    ) -> Awaitable[Proposal | None]:
        limits = chain_limits(snapshot.settings.chain, os.environ)
        return self._chain.compact(snapshot, limits, job.focus, model, job.progress)

    def _check_met(self, target: int) -> None:
        if (used := self.session.reading().used) > target:
            raise RequestFailedError(
                "contextFull",
                f"The request takes {used:,} tokens, and nothing in it can be compacted to reach "
                f"{target:,}. Allow more tokens.",
            )

    def _goal(self, job: Job) -> Goal:
        session = self.session
        budget, scale, reading = session.frame.budget, session.scale_after_change, session.reading()
        target = ceiling = job.target
        if target is None or ceiling is None:
            target, ceiling = budget.default_target(fixed_tokens(session)), budget.block_at
        target, ceiling = scale.down(target), scale.down(ceiling)
        # Where the provider counts far more than we see, our own count may look small enough.
        if job.trigger not in ("manual", "chain") or (job.target or reading.used) < reading.used:
            fixed = reading.settled.fixed
            smaller = fixed + (reading.estimate - fixed) * 7 // 10
            target = min(target, smaller) if reading.estimate <= target else target
        return Goal(min(target, ceiling), ceiling, job.focus)
