"""Recorded requests with the input tokens that their providers reported."""

import json
from pathlib import Path
from typing import NamedTuple

from context_lsp import formats
from context_lsp.core.request import Preamble
from context_lsp.core.view import Item
from context_lsp.counting import Counter
from context_lsp.protocol.wire import Json


class Recording(NamedTuple):
    repository: str
    format: str
    model: str
    request: Json
    tokens: int
    usage: Json
    chain: str
    step: int


def read_recordings(path: Path) -> list[Recording]:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [
        Recording(
            row["source"].partition(":")[0],
            row["api"],
            row["model"],
            row["request"],
            row["input_tokens"],
            row["usage"],
            row["chain"],
            row["step"],
        )
        for row in rows
        if row["input_tokens"] > 0
    ]


def count(recording: Recording, counter: Counter) -> int:
    """As `context/measure` counts, but with any rates."""
    format = recording.format
    request = formats.split_body(format, recording.request)
    messages = [formats.parse_message(format, raw) for raw in request.history]
    items = [
        Item(format, raw, message, counter.weigh(message), number)
        for number, (raw, message) in enumerate(zip(request.history, messages, strict=True), 1)
    ]
    tools = tuple(formats.separate_mcp_tools(request.tools, format))
    made = formats.render(format, recording.model, 1, Preamble(request.native, tools=tools), items)
    fixed = counter.fixed(made.system, made.functions, request.options)
    return fixed.total + counter.history(made.lines, counter.weigh)
