"""What the model is shown in place of text that was taken out of its view."""

from collections.abc import Sequence

from context_lsp.core.message import utf8_size
from context_lsp.counting import Counter

GAP = "\n[…]\n"
# No tokenizer packs ordinary text more densely, so nothing beyond this needs to be counted.
_MOST_CHARACTERS_PER_TOKEN = 12
_SMALLEST_PREVIEW = 12


def offload_stub(text: str, entry_id: int, path: str, max_tokens: int, counter: Counter) -> str:
    """Say where `text` is, and show as much of its head and tail as `max_tokens` allows.

    The notice itself is never cut, so a very small limit may be passed.
    """
    lines = text.count("\n") + (not text.endswith("\n"))
    size = f"{utf8_size(text)} bytes, {lines} line{'' if lines == 1 else 's'}"
    saved = f" It is saved at {path}" if path else ""
    notice = (
        f"[Too large to show in full ({size}). To read it, recall entry {entry_id} "
        f"(context_recall, by id or by query).{saved} ]"
    )
    room = max_tokens - counter.text(notice) - 1
    while room >= _SMALLEST_PREVIEW:
        stub = f"{notice}\n{head_and_tail(text, room, counter)}"
        excess = counter.text(stub) - max_tokens
        if excess <= 0:
            return stub
        room -= excess
    return notice


def mask_stub(entry_id: int, names: Sequence[str] = ()) -> str:
    """One line for a part that the model has no more need of, with the `names` that it held."""
    mentions = f" It mentions: {' '.join(names)}" if names else ""
    return f"[Masked to save room; recall entry {entry_id} to read it.{mentions}]"


def head_and_tail(text: str, tokens: int, counter: Counter) -> str:
    """`text`, or its two ends around a gap, in about that many tokens."""
    reach = max(0, tokens) * _MOST_CHARACTERS_PER_TOKEN
    if len(text) <= reach and counter.text(text) <= tokens:
        return text
    room = max(0, tokens - counter.text(GAP))
    head = counter.clip(text[: reach * 3 // 5], room * 3 // 5)
    tail = _last_tokens(text[max(len(head), len(text) - reach * 2 // 5) :], room * 2 // 5, counter)
    # Whole lines read better, where little is lost by them.
    if (end := head.rfind("\n")) > len(head) * 0.8:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < len(tail) * 0.2:
        tail = tail[start + 1 :]
    return head + GAP + tail


def _last_tokens(text: str, tokens: int, counter: Counter) -> str:
    while text and (size := counter.text(text)) > tokens:
        text = text[len(text) - len(text) * tokens // size :]
    return text
