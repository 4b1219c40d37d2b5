"""The size of a request, as the provider's usage object reports it."""

from context_lsp.formats.fields import as_object, wrong_type
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.wire import Json

# Each of these is the whole input, with cached tokens inside it.
_WHOLE_INPUT = {
    "openai-chat": ("prompt_tokens",),
    "gemini": ("promptTokenCount", "prompt_token_count"),
    "ollama": ("prompt_eval_count",),
}
# Anthropic reports cached tokens beside `input_tokens`. Responses has the first key alone.
_SUMMED_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def read_usage(format: str, usage: Json) -> int | None:
    """The whole input, cached tokens counted once. A proxy may answer in another format's shape."""
    usage = as_object(usage, "usage")
    own = _WHOLE_INPUT.get(format, ())
    others = [key for keys in _WHOLE_INPUT.values() for key in keys]
    shapes = [*((key,) for key in own), _SUMMED_INPUT, *((key,) for key in others)]
    for keys in shapes:
        if counts := [_count(usage, key) for key in keys if usage.get(key) is not None]:
            # Gateways that answer for Claude in OpenAI's shape keep Anthropic's cache keys too.
            if keys is _SUMMED_INPUT and usage.get("input_tokens") is None:
                continue
            return counts[0] if "input_tokens_details" in usage else sum(counts)
    return None


def _count(usage: Json, key: str) -> int:
    value = usage[key]
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise wrong_type(value, "a whole number", f"usage.{key}")
    if value < 0 or (isinstance(value, float) and not value.is_integer()):
        raise InvalidParamsError(f"usage.{key}", "expected a whole number, 0 or more")
    return int(value)
