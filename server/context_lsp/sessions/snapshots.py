"""What a compaction works on, taken from a session so that the session can go on meanwhile."""

from collections.abc import Sequence
from functools import cache

from context_lsp.compaction.contract import Previous, Snapshot
from context_lsp.core.view import Edit, Item, Summary, arrange, masked
from context_lsp.sessions.session import Session
from context_lsp.sessions.viewer import NO_EPOCH, Sight


async def take_snapshot(session: Session, whole: bool) -> Snapshot:
    """Only with `whole` has it the originals. Call it with the session's lock."""
    state, frame, live = session.state, session.frame, session.sight
    sight = live._replace(
        slots=list(live.slots),
        masks=dict(live.masks),
        pins=set(live.pins),
        epochs=dict(live.epochs),
        offloads=dict(live.offloads),
        weights=dict(live.weights),
    )
    previous = _previous(session)
    fixed = session.reading().settled.fixed
    if not whole:
        ids = sorted(sight.pins)
    else:
        unread = state.ids_after(previous.last_id if previous and previous.memory else 0)
        ids = sorted({*unread, *sight.pins, *(s for s in sight.slots if isinstance(s, int))})
    entries = {entry.id: entry for entry in await session.load(ids)}
    items = session.viewer.items(
        sight, lambda missing: [entries[i] for i in missing] if whole else session.entries(missing)
    )
    viewer = session.viewer.copy()

    def view(edits: Sequence[Edit]) -> list[Item]:
        if not edits:
            return items
        return viewer.copy().items(edited(sight, edits), lambda ids: [entries[i] for i in ids])

    def size_of(shown: list[Item]) -> int:
        return fixed + frame.count(frame.render(shown), NO_EPOCH).messages

    unedited = cache(lambda: size_of(items))

    def measure(edits: Sequence[Edit]) -> int:
        return size_of(view(edits)) if edits else unedited()

    return Snapshot(
        items=items,
        originals=list(entries.values()),
        pinned=[entries[entry_id] for entry_id in sorted(sight.pins)],
        previous=previous,
        plan=frame.config.plan,
        system_text=frame.system_text,
        fixed=fixed,
        settings=frame.policy,
        counter=frame.counter,
        view=view,
        measure=measure,
        output_path=session.folder.output_path,
    )


def edited(sight: Sight, edits: Sequence[Edit]) -> Sight:
    slots, masks = arrange(sight.slots, edits), masked(sight.masks, edits)
    return sight._replace(slots=slots, masks=masks, epoch=NO_EPOCH)


def _previous(session: Session) -> Previous | None:
    state = session.state
    document = state.slots[0] if state.slots else None
    if not (isinstance(document, Summary) and document.kind == "document"):
        return None
    number = next(n for n in reversed(state.standing) if document in state.checkpoints[n].edits)
    return Previous(
        document.text, document.last_id, session.database.memory(session.number, number)
    )
