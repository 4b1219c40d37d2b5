"""Where sentences end."""

import re

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-ZÀ-ÞА-Я`*])|(?<=[。！？])")
_STOP = re.compile(r"[.!?。！？].")


def sentences_of_line(line: str) -> list[str]:
    return _SENTENCE_END.split(line) if _STOP.search(line) else [line]
