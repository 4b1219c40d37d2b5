"""Reading a message in any format."""

from collections.abc import Callable

from context_lsp.core.errors import InvalidParamsError
from context_lsp.core.message import Json, Message
from context_lsp.formats.anthropic import reading as anthropic
from context_lsp.formats.chat import reading as chat
from context_lsp.formats.fields import wrong_type
from context_lsp.formats.gemini import reading as gemini
from context_lsp.formats.ollama import reading as ollama
from context_lsp.formats.responses import reading as responses

_READERS: dict[str, Callable[[Json, str], Message]] = {
    "openai-chat": chat.read_message,
    "openai-responses": responses.read_message,
    "anthropic": anthropic.read_message,
    "gemini": gemini.read_message,
    "ollama": ollama.read_message,
}
FORMATS: tuple[str, ...] = tuple(_READERS)


def parse_message(format: str, raw: object, where: str = "message") -> Message:
    """Read a message, and refuse it only if no repair could make it valid."""
    check_format(format)
    if not isinstance(raw, dict):
        raise wrong_type(raw, "an object", where)
    if not raw:
        raise InvalidParamsError(where, "is empty")
    if "parts" in raw and "content" not in raw and format != "gemini":
        raise InvalidParamsError(f"{where}.parts", f"is a Gemini key, but the format is {format}")
    return _READERS[format](raw, where)


def history_key(format: str) -> str:
    return {"openai-responses": "input", "gemini": "contents"}.get(format, "messages")


def check_format(format: str) -> None:
    if format not in _READERS:
        raise InvalidParamsError("format", f"expected one of {', '.join(FORMATS)}")
