"""Checkpoints: landing one in the log, and telling of it."""

import re

from msgspec.structs import replace

from context_lsp.compaction.contract import Proposal
from context_lsp.core.events import Compacted
from context_lsp.core.message import readable_text
from context_lsp.core.view import Edit, Mask, Summary
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.results import Checkpoint, EditRange, Trigger
from context_lsp.sessions.session import Session, now
from context_lsp.sessions.snapshots import edited

_ACTIVE_MARKUP = re.compile(r"<[A-Za-z!/?]|\]\(|\]:|!\[")
_MARKUP = re.compile(r"([\\`*_<>\[\]!#&|~])")


def drafted(session: Session, proposal: Proposal, trigger: Trigger) -> Compacted:
    """The checkpoint that `proposal` would be if it landed now."""
    state, frame = session.state, session.frame
    items = session.viewer.copy().items(edited(session.sight, proposal.edits), session.entries)
    after = frame.count(frame.render(items), 0)
    return Compacted(
        number=max(state.checkpoints, default=0) + 1,
        title=proposal.title,
        trigger=trigger,
        summarizer=proposal.summarizer,
        edits=proposal.edits,
        tokens_before=session.reading().used,
        tokens_after=session.scale_after_change.up(after.fixed + after.messages),
        created_at=now(),
        last_id=state.last_id,
    )


def check_fits(session: Session, proposal: Proposal) -> None:
    """For a summary that the user edited. Later messages can be compacted, and so do not count."""
    texts = (edit.text for edit in proposal.edits if isinstance(edit, Summary))
    size = sum(map(session.frame.counter.text, texts))
    limit = session.scale_after_change.down(session.frame.budget.block_at)
    if size > (room := limit - session.reading().settled.fixed):
        raise RequestFailedError(
            "contextFull",
            f"The edited summary takes {size:,} tokens, and there is room for {max(0, room):,}. "
            "Shorten it, and apply it again.",
        )


def land(session: Session, checkpoint: Compacted, proposal: Proposal | None = None) -> Checkpoint:
    """Call it while the session is `writing`."""
    if proposal and proposal.memory:
        session.database.add_memory(session.number, checkpoint.number, proposal.memory)
    write_outputs(session, checkpoint.edits)
    session.record(checkpoint)
    report = report_of(session, checkpoint)
    session.folder.write(report.path or "", _markdown(report))
    return report


def write_outputs(session: Session, edits: tuple[Edit, ...]) -> None:
    masks = {edit.entry_id: edit for edit in edits if isinstance(edit, Mask) and edit.offloaded}
    for entry in session.entries(sorted(masks)):
        for index in masks[entry.id].parts:
            path = session.folder.output_path(entry.id, index)
            session.folder.write(path, readable_text(entry.message.parts[index]))


def report_of(session: Session, checkpoint: Compacted) -> Checkpoint:
    return replace(
        preview_of(checkpoint),
        number=checkpoint.number,
        path=session.folder.checkpoint_path(checkpoint.number) or None,
        undone=checkpoint.number not in session.state.standing,
    )


def preview_of(checkpoint: Compacted) -> Checkpoint:
    edits = checkpoint.edits
    summaries = [edit for edit in edits if isinstance(edit, Summary)]
    masks = sorted(edit.entry_id for edit in edits if isinstance(edit, Mask))
    return Checkpoint(
        title=checkpoint.title,
        trigger=checkpoint.trigger,
        summarizer=checkpoint.summarizer,
        summary="\n\n".join(summary.text for summary in summaries),
        edits=[
            *(EditRange(kind="summary", first_id=s.first_id, last_id=s.last_id) for s in summaries),
            *(EditRange(kind="mask", first_id=each, last_id=each) for each in masks),
        ],
        tokens_before=checkpoint.tokens_before,
        tokens_after=checkpoint.tokens_after,
        created_at=checkpoint.created_at,
        undone=False,
    )


def _markdown(checkpoint: Checkpoint) -> str:
    summary = checkpoint.summary or "Large messages were masked, and nothing was summarized."
    # A preview must not run the HTML in a message, or fetch its pictures.
    if _ACTIVE_MARKUP.search(summary):
        fence = "`" * (1 + max(map(len, re.findall("``+", summary)), default=2))
        summary = f"{fence}markdown\n{summary}\n{fence}"
    title, author = (_MARKUP.sub(r"\\\1", t) for t in (checkpoint.title, checkpoint.summarizer))
    return (
        f"# Checkpoint {checkpoint.number}: {title}\n\n"
        f"{checkpoint.created_at} · {checkpoint.trigger} · written by {author} · "
        f"from {checkpoint.tokens_before:,} to {checkpoint.tokens_after:,} tokens\n\n{summary}\n"
    )
