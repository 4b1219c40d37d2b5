"""Anthropic Messages."""

import re
from collections.abc import Sequence

from context_lsp.core.message import Part, Text
from context_lsp.core.request import Function, Line
from context_lsp.core.usage import Usage
from context_lsp.formats.anthropic import reading, writing
from context_lsp.formats.base import CONTINUE, OPENING, Format
from context_lsp.formats.fields import objects_in
from context_lsp.formats.writer import (
    NO_PARAMETERS,
    definition,
    is_blank,
    says_nothing,
    without_cache_marks,
)
from context_lsp.protocol.wire import Json

_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?")
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(Format):
    name = "anthropic"
    system_keys = ("system",)
    has_system_role = False
    own_blocks = ("tool_use", "tool_result")
    hint_keys = ("system", "anthropic_version", "stop_sequences", "output_config")
    hint_blocks = ("redacted_thinking", "server_tool_use", "document")
    schema_paths = ("output_config.format.schema", "output_format.schema")
    usage_paths = (("input_tokens", *_CACHED), ("output_tokens",), _CACHED[:1], _CACHED[1:])
    joins_results = results_come_first = binds_thinking = signature_holds_text = True
    call_id = Format.tool_name
    max_bytes = 32 * 2**20
    empty_signature = 290

    read = staticmethod(reading.read_message)
    write = staticmethod(writing.write)
    edit = staticmethod(writing.edit)

    def recognises(self, raw: Json) -> bool:
        keys = {key for each in (raw, *objects_in(raw.get("content"))) for key in each}
        return bool(keys & {"source", "signature", "input_schema"}) or super().recognises(raw)

    def write_tools(self, functions: Sequence[Function]) -> list[Json]:
        schemas = ((f, {"type": "object"} | (f.schema or NO_PARAMETERS)) for f in functions)
        return [definition(function, "input_schema", schema) for function, schema in schemas]

    def takes_tool(self, raw: Json) -> bool:
        return "input_schema" in raw

    def read_system(self, body: Json, where: str) -> Json:
        system = body.get("system")
        has_text = system != "" and reading.read_content(system, f"{where}.system")
        return {"system": system} if has_text else {}

    def system_parts(self, system: Json) -> tuple[Part, ...]:
        return reading.read_content(system.get("system"), "system")

    def add_system(self, system: Json, text: str) -> Json:
        if isinstance(before := system.get("system", ""), str):
            return {"system": f"{before}\n\n{text}" if before else text}
        return {"system": [*before, {"type": "text", "text": text}]}

    def finish(self, body: Json, model: str, window: int) -> Json:
        if isinstance(blocks := body.get("system"), list):
            body["system"] = list(map(without_cache_marks, blocks))
        return body | {"messages": list(map(without_cache_marks, body["messages"]))}

    def read_usage(self, usage: Json) -> Usage | None:
        # Gateways that answer for Claude in OpenAI's shapes keep the cache keys too.
        is_ours = usage.get("input_tokens") is not None and "input_tokens_details" not in usage
        return super().read_usage(usage) if is_ours else None

    def repair(self, model: str, lines: Sequence[Line]) -> list[Line]:
        found = _VERSION.search(model)
        version = (int(found[1]), int(found[2] or 0)) if found else None
        takes_system = version is not None and version >= (4, 8)
        kept: list[Line] = []
        for line in lines:
            if says_nothing(line.message):
                continue
            follows_user = bool(kept) and kept[-1].message.role != "assistant"
            if line.message.role == "system" and not (takes_system and follows_user):
                line = self.line(line.raw | {"role": "user"})
            # Claude itself may write a lone space before a call, and takes it back.
            blanks = {
                index: None
                for index, part in enumerate(line.message.parts)
                if is_blank(part) and (part == Text("") or not line.message.calls)
            }
            kept += self.edited(line, blanks)
        if kept and kept[0].message.role == "assistant":
            # From Claude 4 on, a client may open with the assistant, and that is left as it is.
            as_given = kept[0].weight is not None and version is not None and version >= (4, 0)
            kept = kept if as_given else [self.user_line(OPENING), *kept]
        # Older models take a last assistant message as the start of their reply.
        takes_prefill = version is not None and version < (4, 6)
        if kept and kept[-1].message.role == "assistant" and not takes_prefill:
            kept.append(self.user_line(CONTINUE))
        return kept
