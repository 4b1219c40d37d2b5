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
    # The length of a sound or video, where the request states it.
    seconds: float = 0


class Call(Struct, frozen=True):
    """A tool call that the client must answer. `id` is empty where the provider gives none."""

    id: str
    name: str
    arguments: str
    signature: str = ""
    # Whether the conversation may go on before its result comes.
    is_async: bool = False


class Result(Struct, frozen=True):
    """The answer to a call, which it names by `call_id` or, lacking that, by `name`."""

    call_id: str
    text: str
    name: str = ""
    is_error: bool = False
    media: tuple[Media, ...] = ()
    # Whether more results of the same call may follow, and whether it answers no call at all.
    is_partial: bool = False
    is_unasked: bool = False


class Reasoning(Struct, frozen=True):
    """A model's thinking. `signature` is its opaque, signed or encrypted form."""

    text: str
    signature: str = ""


class Other(Struct, frozen=True):
    """A block that only its provider understands, such as a search that the provider ran.

    A `compaction` is the provider's own summary: `text` if we can read it, else encrypted.
    """

    kind: str
    text: str
    # The characters of what the model reads in it, and we cannot.
    encrypted: int = 0
    media: tuple[Media, ...] = ()


Part = Text | Media | Call | Result | Reasoning | Other


class Message(Struct, frozen=True):
    """One message. Its role is `tool` if it holds any result, and `system` covers `developer`."""

    role: Role
    parts: tuple[Part, ...]
    name: str = ""
    # It bears on all later messages and cannot be put in words, so no summary may replace it:
    # an encrypted summary, or a change of tools or settings.
    stays: bool = False
    # The provider shows its model nothing before it.
    restarts: bool = False
    # Ids of work that spans messages, other than by a call and its result. No cut may part them.
    links: tuple[str, ...] = ()
    # Its fields that we do not know, which are counted as text.
    extra: str = ""

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]

    @property
    def media(self) -> list[Media]:
        """Also what is inside results."""
        found: list[Media] = []
        for part in self.parts:
            if isinstance(part, Media):
                found.append(part)
            elif isinstance(part, Result | Other):
                found += part.media
        return found

    @property
    def media_bytes(self) -> int:
        return sum(len(media.data or media.url) for media in self.media)

    @property
    def provider_summary(self) -> str:
        """What a provider's own compaction wrote, where it can be read."""
        others = (part for part in self.parts if isinstance(part, Other))
        return "\n".join(part.text for part in others if part.kind == "compaction" and part.text)

    @property
    def prose(self) -> str:
        """What its author wrote, without calls, results or reasoning."""
        return "\n".join([part.text for part in self.parts if isinstance(part, Text)])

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
