"""Building the request that a provider accepts, from a preamble and a view."""

from collections.abc import Sequence

from context_lsp.core.message import Weight
from context_lsp.core.request import NativeSystem, Preamble, Rendering
from context_lsp.core.view import Item, Summary
from context_lsp.formats.anthropic.writing import without_cache_marks
from context_lsp.formats.house_rules import OPENING, obey, refuses_system
from context_lsp.formats.lines import JOINERS, user_line
from context_lsp.formats.reading import history_key, parse_message
from context_lsp.formats.steps import arrange_steps
from context_lsp.formats.system import system_body, system_messages
from context_lsp.formats.tool_conversion import tools_body
from context_lsp.protocol.wire import Json


def render(
    format: str, model: str, window: int, preamble: Preamble, items: Sequence[Item]
) -> Rendering:
    more: list[str] = []
    # These formats have a slot for system text, and no such role in the history.
    if format in JOINERS and items and items[0].summary and items[0].message.role == "system":
        more, items = [items[0].message.prose], items[1:]
    head = system_body(format, preamble, more)
    key = history_key(format)
    if isinstance(blocks := head.get("system"), list):
        head = {"system": [without_cache_marks(block) for block in blocks]}
    if key in head and refuses_system(model):
        head = head | {key: [raw | {"role": "user"} for raw in head[key]]}
    lines = arrange_steps(format, items)
    if more and (not lines or lines[0].message.role != "user"):
        lines.insert(0, user_line(format, OPENING))
    lines = obey(format, model, lines)
    tools, functions = tools_body(format, preamble.tools)
    body = head | {key: [*head.get(key, ()), *(line.raw for line in lines)]} | tools
    if format == "ollama":
        # Without these, Ollama silently drops the oldest messages to fit its default window.
        body |= {"options": {"num_ctx": window}, "truncate": False}
    return Rendering(body, system_messages(NativeSystem(format, head)), functions, tuple(lines))


def summary_item(summary: Summary, role: str, weight: Weight) -> Item:
    raw: Json = {"role": role, "content": summary.text}
    return Item("openai-chat", raw, parse_message("openai-chat", raw), weight, summary=summary)
