"""Words in any script."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no space marks where a word or its stem ends.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff])"
)
_WORD = re.compile(r"[^\W_]+")


def spaced(text: str) -> str:
    """With spaces around each character of the scripts that have none."""
    return text if text.isascii() else UNSPACED.sub(r" \1 ", text)


def words_in(text: str) -> list[str]:
    """Runs of letters and digits. In a script without spaces, each character counts as one."""
    return _WORD.findall(spaced(unicodedata.normalize("NFKC", text)))
