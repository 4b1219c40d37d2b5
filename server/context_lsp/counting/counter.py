"""Counts text, messages and whole requests as one model does."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from context_lsp.core.limits import MIB
from context_lsp.core.message import Json, Media, Message, Reasoning, Weight, readable_text
from context_lsp.core.request import Function
from context_lsp.counting.model_ids import read_model_id
from context_lsp.counting.vocabulary import O200K


class Tally(NamedTuple):
    system: int
    tools: list[tuple[Function, int]]
    messages: int

    @property
    def total(self) -> int:
        return self.system + sum(tokens for _, tokens in self.tools) + self.messages


@lru_cache(maxsize=256)
def counter_for(model: str, format: str) -> "Counter":
    return Counter(model, format)


def byte_limit(model: str, format: str) -> int | None:
    return {"anthropic": 32 * MIB, "gemini": 20 * MIB, "ollama": None}.get(format, 50 * MIB)


class Counter:
    def __init__(self, model: str, format: str) -> None:
        self.format = format
        self.key = f"o200k/{format}/0"
        self.exact = read_model_id(model).name.startswith(("gpt-", "o1", "o3", "o4"))

    def text(self, text: str) -> int:
        return O200K.count(text)

    def clip(self, text: str, tokens: int) -> str:
        while text and (count := self.text(text)) > tokens:
            text = text[: len(text) * max(0, tokens) // count]
        return text

    def weigh(self, message: Message) -> Weight:
        parts = message.parts
        tokens = sum(800 if isinstance(p, Media) else self.text(readable_text(p)) for p in parts)
        return Weight(4 + tokens, sum(self.text(p.text) for p in parts if isinstance(p, Reasoning)))

    def count_body(
        self,
        body: Json,
        known: Mapping[int, tuple[Message, Weight]] | None = None,
        output_format: Json | None = None,
    ) -> Tally:
        from context_lsp import formats

        request = formats.split_body(self.format, body)
        known = known or {}
        messages = sum(
            known[id(raw)][1].tokens
            if id(raw) in known
            else self.weigh(formats.parse_message(self.format, raw)).tokens
            for raw in request.history
        )
        tools = [
            (tool, self.text(f"{tool.name} {tool.description} {json.dumps(tool.schema)}"))
            for raw in request.tools
            for tool in formats.read_tool(raw)
        ]
        system = sum(self.weigh(message).tokens for message in request.system)
        return Tally(system, tools, messages + 3 * bool(request.history))
