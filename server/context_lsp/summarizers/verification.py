"""Checking what a model wrote before it may stand in for the conversation."""

import re
from collections.abc import Iterable

from context_lsp.summarizers.model import Reply

_SCRATCH = re.compile(
    r"<(think|thinking|analysis|scratchpad|reasoning)>.*?(?:</\1>|(?=<summary>)|$)"
    r"|^.*?</think>|</?summary>",
    re.DOTALL | re.IGNORECASE,
)
_PATH = re.compile(
    r"(?<![\w./\\-])(?:[\w.~@-]{0,80}(?:[/\\][\w.@-]{1,80}){1,20}\.[A-Za-z]\w{0,7}"
    r"|~?(?:/[\w.-]{1,80}){2,20}"
    r"|[\w-]{2,80}\.(?:py|tsx?|jsx|go|rs|java|rb|md|json|ya?ml|toml|sh|sql|txt|html|css|cpp))\b"
)
_QUOTATION = re.compile(
    r"\"([^\"]{2,})\"|“([^”]{2,})”|«([^»]{2,})»|(?<!\w)['‘]([^‘’]{2,}?)['’](?!\w)"
)
_ATTRIBUTION = re.compile(
    r"(?i)\b(?:user|human|they|he|she|you)\b[^\"“«]{0,60}?(?:\b(?:said|says|wrote|asked|told"
    r"|replied|answered|approv|confirm|agree|stat|request|instruct|want|insist|authori|gave)|:)"
    r"|\b(?:by|from|per) the user|user['’]s (?:words|approval|instruction|request|rule)"
)


class RefusedReplyError(Exception):
    """Its text says what was wrong, to the model and to the user."""


def answer_of(reply: Reply) -> str:
    """The reply without the model's scratch work."""
    if reply.truncated:
        raise RefusedReplyError("it was cut off by the length limit")
    text = _SCRATCH.sub("", reply.text).strip()
    if not text:
        raise RefusedReplyError("it was empty")
    return text


class Evidence:
    """What a summary may draw on."""

    def __init__(self, source: Iterable[str], typed: Iterable[str]) -> None:
        self._source = "\n".join(source).replace("\\\\", "\\")
        self._typed = _plain("\n".join(typed))

    def supports(self, line: str) -> bool:
        if any(path.lstrip("./") not in self._source for path in _PATH.findall(line)):
            return False
        if not _ATTRIBUTION.search(line):
            return True
        quotations = ("".join(groups) for groups in _QUOTATION.findall(line))
        pieces = (piece for each in quotations for piece in re.split(r"\.{3}|…", each))
        return all(_plain(piece) in self._typed for piece in pieces)


def _plain(text: str) -> str:
    """Only the words, since a model mends the case and punctuation of what it quotes."""
    words = re.findall(r"\w+", text.casefold())
    return f" {' '.join(words)} " if words else ""
