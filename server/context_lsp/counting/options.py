"""The options of a request that cost input tokens, in any provider's spelling."""

from typing import Any, NamedTuple

from context_lsp.protocol.wire import Json

_SCHEMA_KEYS = (
    "schema",
    "responseSchema",
    "response_schema",
    "responseJsonSchema",
    "response_json_schema",
    "_responseJsonSchema",
)
_WRAPPERS = (
    "response_format",
    "json_schema",
    "text",
    "format",
    "output_config",
    "output_format",
    "generationConfig",
    "generation_config",
)


class Options(NamedTuple):
    schema: Json | None
    forces_tool: bool
    names_tool: bool
    thinking: str


def read_options(options: Json) -> Options:
    choice, thinking = options.get("tool_choice"), options.get("thinking")
    kind = choice.get("type", "function") if isinstance(choice, dict) else choice
    return Options(
        schema=_schema(options),
        forces_tool=kind in ("any", "required", "tool", "function"),
        names_tool=kind in ("tool", "function"),
        thinking=str(thinking.get("type")) if isinstance(thinking, dict) else "",
    )


def _schema(holder: Any) -> Json | None:
    if not isinstance(holder, dict):
        return None
    # Ollama's `format` is the schema itself.
    if "properties" in holder:
        return holder
    for key in _SCHEMA_KEYS:
        if isinstance(schema := holder.get(key), dict):
            return schema
    return next(filter(None, (_schema(holder.get(key)) for key in _WRAPPERS)), None)
