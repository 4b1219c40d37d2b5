"""`context/recall`: the originals, whatever has become of them in the view."""

import re

from context_lsp.core.view import Entry
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.params import RecallParams
from context_lsp.protocol.results import RecallResult
from context_lsp.sessions.conversation import Conversation
from context_lsp.sessions.renderer import RECALL
from context_lsp.store.search import Passage, SearchIndex, query_words

PAGE_TOKENS = 2000
_MOST_PASSAGES = 400
_PASSAGES_PER_ENTRY = 3
_EXCERPT = 500
_INDEXED_AT_ONCE = 500


def recall(conversation: Conversation, params: RecallParams) -> RecallResult:
    query = (params.query or "").strip()
    if params.id is None and not query:
        raise InvalidParamsError("query", "is required, unless `id` is given")
    room = params.max_tokens or max(1, min(PAGE_TOKENS, conversation.renderer.budget.block_at // 8))
    if params.id is not None:
        return _page(conversation, params.id, params.offset or 0, room)
    return _excerpts(conversation, query, _search(conversation, query), params.offset or 0, room)


def _page(conversation: Conversation, entry_id: int, offset: int, room: int) -> RecallResult:
    conversation.check_entry(entry_id, "id")
    [entry] = conversation.entries([entry_id])
    text = entry.message.text
    if offset > len(text):
        raise InvalidParamsError("offset", f"is past the end of the entry, at {len(text)}")
    page = conversation.renderer.counter.clip(text[offset:], room) or text[offset : offset + 1]
    end = offset + len(page)
    return RecallResult(text=page, ids=[entry_id], next_offset=end if end < len(text) else None)


def _search(conversation: Conversation, query: str) -> list[Passage]:
    index = SearchIndex(conversation.folder)
    try:
        known = index.last_id()
    except RequestFailedError:
        index.discard()
        known = index.last_id()
    ids = conversation.state.ids_after(known)
    for start in range(0, len(ids), _INDEXED_AT_ONCE):
        entries = conversation.entries(ids[start : start + _INDEXED_AT_ONCE])
        index.add([(entry.id, _searchable(entry)) for entry in entries])
    passages = index.search(query, _MOST_PASSAGES)
    return [passage for passage in passages if conversation.state.has(passage.entry_id)]


def _searchable(entry: Entry) -> str:
    """A search must not find itself."""
    message = entry.message
    if any(call.name == RECALL for call in message.calls):
        return message.prose
    # Of the same length, so that a passage's place in the text holds.
    return re.sub(r"\\[nrt]", "  ", message.text)


def _excerpts(
    conversation: Conversation, query: str, passages: list[Passage], offset: int, room: int
) -> RecallResult:
    counter = conversation.renderer.counter
    counts: dict[int, int] = {}
    hits = []
    for passage in passages:
        counts[passage.entry_id] = counts.get(passage.entry_id, 0) + 1
        if counts[passage.entry_id] <= _PASSAGES_PER_ENTRY:
            hits.append(passage)
    texts: dict[tuple[int, int], str] = {}
    place = offset
    for passage in hits[offset:]:
        [entry] = conversation.entries([passage.entry_id])
        start, excerpt = _around(entry.message.text, passage, query)
        text = f"[entry {entry.id}, {entry.message.role}, from offset {start}]\n{excerpt}"
        if (entry.id, start) not in texts:
            size = counter.text(text) + 1
            if size > room and texts:
                break
            texts[entry.id, start] = counter.clip(text, room)
            room -= size
        place += 1
    return RecallResult(
        text="\n\n".join(texts.values()),
        ids=list(dict.fromkeys(entry_id for entry_id, _ in texts)),
        next_offset=place if place < len(hits) else None,
    )


def _around(text: str, passage: Passage, query: str) -> tuple[int, str]:
    """The part of a passage where the query is, or else its longest word."""
    if len(text) <= _EXCERPT:
        return 0, text
    needles = [query[:200], *sorted(query_words(query), key=len, reverse=True)]
    patterns = (re.compile(re.escape(needle), re.IGNORECASE) for needle in needles)
    matches = (pattern.search(text, passage.start, passage.end) for pattern in patterns)
    found = next(filter(None, matches), None)
    if found is None:
        return passage.start, text[passage.start : passage.end]
    start = max(0, found.start() - _EXCERPT * 2 // 5)
    start = text.find("\n", start, found.start()) + 1 or start
    return start, text[start : start + _EXCERPT]
