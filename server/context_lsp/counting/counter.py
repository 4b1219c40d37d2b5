"""Counts text, messages and whole requests as one model does."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from context_lsp.core.message import (
    Call,
    Media,
    Message,
    Other,
    Reasoning,
    Result,
    Weight,
    utf8_size,
)
from context_lsp.core.request import Function, Line
from context_lsp.counting.media import media_tokens, model_traits
from context_lsp.counting.rates import Family, family_of
from context_lsp.counting.tool_text import (
    STYLES,
    count_fields,
    count_keywords,
    schema_words,
    strip_schema,
)
from context_lsp.counting.vocabulary import VOCABULARIES
from context_lsp.formats import format_named
from context_lsp.formats.fields import at_path
from context_lsp.formats.writer import arguments_object
from context_lsp.protocol.wire import Json

_DIGIT_RUN = re.compile(r"[0-9]{2,}")
_NOT_SYMBOLS = bytes(code for code in range(256) if code > 127 or not 32 < code < 127) + bytes(
    code for code in range(128) if chr(code).isalnum()
)
# Raise this when a message's weight changes, other than by its family's rates.
_REVISION = 2
# Encrypted text is base64: 3/4 of a byte to a character, at about 4 bytes a token.
_ENCRYPTED_RATE = 0.19


class Fixed(NamedTuple):
    """The tokens of all that is not history."""

    system: int
    # The provider's own prompt about tools.
    tool_prompt: int
    functions: list[int]

    @property
    def total(self) -> int:
        return self.system + self.tool_prompt + sum(self.functions)


@lru_cache(maxsize=256)
def counter_for(model: str, format: str) -> "Counter":
    return Counter(family_of(model, format), model, format)


def byte_limit(format: str) -> int | None:
    """The largest request that the provider accepts."""
    return format_named(format).max_bytes


class Counter:
    def __init__(self, family: Family, model: str, format: str) -> None:
        self.exact = family.exact
        # Counters with one key give every message the same weight, so weights can be stored.
        facts = _REVISION, family, model_traits(family.images, model), format
        self.key = f"{family.name}/{crc32(repr(facts).encode()):08x}"
        # What the first message of a history costs on top of its weight.
        self.opening = round(family.rates.request)
        self._family = family
        self._rates = family.rates
        self._model = model
        self._format = format_named(format)
        self._vocabulary = VOCABULARIES[family.vocabulary]

    @property
    def is_ready(self) -> bool:
        """If not, the first count takes most of a second."""
        return self._vocabulary.is_loaded

    def text(self, text: str) -> int:
        return round(self.fraction(text))

    def clip(self, text: str, tokens: int) -> str:
        """The start of `text`, in at most that many tokens."""
        text = text[: max(0, tokens) * 16]
        while text and (count := self.text(text)) > tokens:
            text = text[: len(text) * tokens // count]
        return text

    def weigh(self, message: Message) -> Weight:
        rates = self._rates
        tokens = rates.system if message.role == "system" else rates.message
        reasoning, calls = 0.0, 0
        if message.name:
            tokens += rates.text + self.fraction(message.name)
        if message.extra:
            tokens += self.fraction(message.extra)
        for part in message.parts:
            if isinstance(part, Call):
                calls += 1
                tokens += self._call(part)
                reasoning += self._signature(part.signature)
            elif isinstance(part, Result):
                tokens += (
                    rates.result + self.fraction(part.text) + sum(map(self._media, part.media))
                )
            elif isinstance(part, Reasoning):
                reasoning += self._reasoning(part)
                if self._format.spreads_replies:
                    tokens = 0
            elif isinstance(part, Media):
                tokens += self._media(part)
            else:
                tokens += self.fraction(part.text)
                if isinstance(part, Other):
                    tokens += _ENCRYPTED_RATE * part.encrypted + sum(map(self._media, part.media))
        if calls > 1:
            tokens += rates.parallel + rates.parallel_call * calls
        return Weight(round(tokens), round(reasoning))

    def history(self, lines: Sequence[Line], weigh: Callable[[Message], Weight]) -> int:
        """`weigh` is this counter's, perhaps behind a cache."""
        total = reasoning = 0
        for line in lines:
            weight = line.weight or weigh(line.message)
            if line.message.role == "user" and not self._family.keeps_reasoning:
                reasoning = 0
            total += weight.tokens
            reasoning += weight.reasoning
        return total + reasoning + self.opening if lines else 0

    def fixed(
        self, system: Sequence[Message], functions: Sequence[Function], options: Json
    ) -> Fixed:
        rates = self._rates
        tokens: float = sum(self.weigh(message).tokens for message in system)
        schemas = (at_path(options, path) for path in self._format.schema_paths)
        schema = next((each for each in schemas if isinstance(each, dict)), None)
        if schema is not None:
            tokens += rates.schema + rates.schema_text * self._schema(schema)
        thinking = {"enabled": rates.thinking, "adaptive": rates.adaptive_thinking}
        tokens += thinking.get(str(at_path(options, "thinking.type")), 0)
        choice = options.get("tool_choice")
        kind = choice.get("type", "function") if isinstance(choice, dict) else choice
        prompt = (
            rates.tools
            + rates.tools_with_system * (bool(system) or schema is not None)
            + rates.forced_tool * (kind in ("any", "required", "tool", "function"))
            + rates.named_tool * (kind in ("tool", "function"))
        )
        return Fixed(
            round(tokens), round(prompt) if functions else 0, list(map(self.function, functions))
        )

    def function(self, function: Function) -> int:
        rates = self._rates
        text = STYLES[self._family.tool_style](function) + function.extra
        return round(
            rates.tool
            + rates.tool_text * self._vocabulary.count(text)
            + rates.tool_field * count_fields(function.schema)
            + rates.tool_keyword * count_keywords(function.schema)
            + rates.tool_description * bool(function.description)
        )

    def _schema(self, schema: Json) -> int:
        match self._family.tool_style:
            case "typescript":
                bare = strip_schema(schema, ("additionalProperties", "required", "strict"))
                text = json.dumps(bare, ensure_ascii=False, separators=(",", ":"))
            case "words":
                text = " ".join(schema_words(schema))
            case _:
                text = json.dumps(schema, ensure_ascii=False)
        return self._vocabulary.count(text)

    def _call(self, call: Call) -> float:
        rates = self._rates
        return (
            rates.call
            + self.fraction(call.name)
            + rates.call_name * self._vocabulary.count(call.name)
            + self.fraction(call.arguments)
            + (rates.argument and rates.argument * len(arguments_object(call.arguments)))
        )

    def _reasoning(self, part: Reasoning) -> float:
        if not self._format.signature_holds_text:
            return self._signature(part.signature) or self.fraction(part.text)
        # The signature holds all the thinking, in base64. The text may be a summary, or empty.
        return self.fraction(part.text) + self._signature(
            part.signature[utf8_size(part.text) * 4 // 3 :]
        )

    def _signature(self, signature: str) -> float:
        # No rate is fitted where only a gateway passes reasoning on.
        rate = self._rates.signature or _ENCRYPTED_RATE * self._format.uses_templates
        return rate * max(0, len(signature) - self._format.empty_signature)

    def _media(self, media: Media) -> int:
        return media_tokens(media, self._family.images, self._model)

    def fraction(self, text: str) -> float:
        """Not rounded, for adding up many short pieces."""
        rates = self._rates
        tokens = rates.text * self._vocabulary.count(text)
        if rates.digit:
            # The vocabulary packs three digits into a token.
            tokens += rates.digit * sum(len(run) * 2 // 3 for run in _DIGIT_RUN.findall(text))
        if rates.symbol:
            symbols = text.encode("ascii", "ignore").translate(None, _NOT_SYMBOLS)
            tokens += rates.symbol * len(symbols)
        return tokens + rates.newline * text.count("\n")
