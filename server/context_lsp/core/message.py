"""What a message says, whichever provider's shape it came in.

This reading serves counting, compaction and conversion. It never replaces the original, which
goes back to its provider untouched.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

Role = Literal["system", "user", "assistant", "tool"]


class Text(Struct, frozen=True):
    text: str


class Media(Struct, frozen=True):
    """An image, document or sound: inline as base64 `data`, or by `url` (or file id)."""

    kind: Literal["image", "file", "audio", "video"]
    mime_type: str = ""
    data: str = ""
    url: str = ""
    detail: str = ""


class Call(Struct, frozen=True):
    """A tool call that the client must answer. `id` is empty where the provider gives none."""

    id: str
    name: str
    arguments: str
    signature: str = ""


class Result(Struct, frozen=True):
    """The answer to a call, which it names by `call_id` or, lacking that, by `name`."""

    call_id: str
    text: str
    name: str = ""
    is_error: bool = False
    media: tuple[Media, ...] = ()


class Reasoning(Struct, frozen=True):
    """A model's thinking. `signature` is its opaque, signed or encrypted form."""

    text: str
    signature: str = ""


class Other(Struct, frozen=True):
    """A block that only its provider understands, such as a search that the provider ran."""

    kind: str
    text: str


Part = Text | Media | Call | Result | Reasoning | Other


class Message(Struct, frozen=True):
    """One message. Its role is `tool` if it holds any result, and `system` covers `developer`."""

    role: Role
    parts: tuple[Part, ...]
    name: str = ""

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]

    @property
    def media_bytes(self) -> int:
        attached = (media for result in self.results for media in result.media)
        return sum(len(part.data) for part in (*self.parts, *attached) if isinstance(part, Media))

    @property
    def prose(self) -> str:
        """What its author wrote, without calls, results or reasoning."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def text(self) -> str:
        """All that can be read in it, as recall gives it back."""
        return "\n".join(text for part in self.parts if (text := readable_text(part)))


class Weight(NamedTuple):
    """A message's tokens. Reasoning stands apart, because it counts only in some positions."""

    tokens: int
    reasoning: int = 0


def readable_text(part: Part) -> str:
    if isinstance(part, Call):
        return f"{part.name}({part.arguments})"
    if isinstance(part, Media):
        return f"[{part.kind}]"
    return "" if isinstance(part, Reasoning) else part.text


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))
