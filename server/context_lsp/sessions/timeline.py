"""`context/timeline`: every entry as it was appended, and what has become of it."""

from bisect import bisect_left, bisect_right

from context_lsp.core.view import Entry, Mask
from context_lsp.protocol.params import TimelineParams
from context_lsp.protocol.results import TimelineEntry, TimelineResult
from context_lsp.sessions.session import Session
from context_lsp.sessions.viewer import Sight

PAGE_ENTRIES = 200


def timeline(session: Session, params: TimelineParams) -> TimelineResult:
    """With `beforeId` the page is the newest one, and the next page is older."""
    ids = session.state.ids
    low = bisect_right(ids, params.after_id or 0)
    high = len(ids) if params.before_id is None else bisect_left(ids, params.before_id)
    limit, backwards = params.limit or PAGE_ENTRIES, params.before_id is not None
    page = ids[max(low, high - limit) : high] if backwards else ids[low : min(high, low + limit)]
    more = len(page) < high - low
    sight = session.sight
    return TimelineResult(
        entries=[_told(session, entry, sight) for entry in session.entries(page)],
        next_after_id=page[-1] if more and not backwards else None,
        next_before_id=page[0] if more and backwards else None,
    )


def _told(session: Session, entry: Entry, sight: Sight) -> TimelineEntry:
    state = session.state
    summarized_by = masked_by = None
    offload = state.offloads.get(entry.id)
    for number in state.standing:
        for edit in state.checkpoints[number].edits:
            if not isinstance(edit, Mask):
                summarized_by = summarized_by or (number if edit.hides(entry.id) else None)
            elif edit.entry_id == entry.id:
                masked_by, offload = number, edit if edit.offloaded else offload
    item = session.viewer.item(entry, sight)
    return TimelineEntry(
        id=entry.id,
        role=entry.message.role,
        format=entry.format,
        message=entry.raw,
        text=entry.message.text,
        tokens=item.weight.tokens or item.weight.reasoning,
        pinned=entry.id in state.pins,
        state="compacted" if summarized_by else "masked" if item.masked else "active",
        checkpoint=summarized_by or (masked_by if item.masked else None),
        output_path=session.folder.output_path(entry.id, min(offload.parts)) if offload else None,
    )
