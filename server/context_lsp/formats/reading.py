"""Reading a message in any format."""

from collections.abc import Callable

from context_lsp.core.message import Message
from context_lsp.formats.anthropic import reading as anthropic
from context_lsp.formats.chat import reading as chat
from context_lsp.formats.fields import wrong_type
from context_lsp.formats.gemini import reading as gemini
from context_lsp.formats.ollama import reading as ollama
from context_lsp.formats.responses import reading as responses
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.wire import Json

_READERS: dict[str, Callable[[Json, str], Message]] = {
    "openai-chat": chat.read_message,
    "openai-responses": responses.read_message,
    "anthropic": anthropic.read_message,
    "gemini": gemini.read_message,
    "ollama": ollama.read_message,
}
FORMATS: tuple[str, ...] = tuple(_READERS)
_BLOCK_OWNERS = {
    **dict.fromkeys(("tool_use", "tool_result"), "anthropic"),
    **dict.fromkeys(("input_text", "output_text", "input_image"), "openai-responses"),
}


def parse_message(format: str, raw: object, where: str = "message") -> Message:
    """Read a message, and refuse it only if no repair could make it valid."""
    check_format(format)
    if not isinstance(raw, dict):
        raise wrong_type(raw, "an object", where)
    if not raw:
        raise InvalidParamsError(where, "is empty")
    _refuse_foreign(format, raw, where)
    message = _READERS[format](raw, where)
    if message.role == "user" and not message.parts and isinstance(raw.get("text"), str):
        raise InvalidParamsError(f"{where}.text", f"is no key of a message in the format {format}")
    return message


def _refuse_foreign(format: str, raw: Json, where: str) -> None:
    """Another provider's shape would be dropped, or make the request invalid."""
    content = raw.get("content")
    if "parts" in raw and "content" not in raw and format != "gemini":
        raise InvalidParamsError(f"{where}.parts", f"is a Gemini key, but the format is {format}")
    if raw.get("tool_calls") and format not in ("openai-chat", "ollama"):
        raise InvalidParamsError(
            f"{where}.tool_calls", f"is a key of openai-chat, but the format is {format}"
        )
    for index, block in enumerate(content) if isinstance(content, list) else ():
        kind = str(block.get("type")) if isinstance(block, dict) else ""
        if (owner := _BLOCK_OWNERS.get(kind, format)) != format:
            raise InvalidParamsError(
                f"{where}.content[{index}].type",
                f"{kind} is a block of {owner}, but the format is {format}",
            )


def history_key(format: str) -> str:
    return {"openai-responses": "input", "gemini": "contents"}.get(format, "messages")


def check_format(format: str) -> None:
    if format not in _READERS:
        raise InvalidParamsError("format", f"expected one of {', '.join(FORMATS)}")
