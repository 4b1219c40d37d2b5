"""What pictures, documents and sound cost, by each provider's published rule."""

import io
import re
from base64 import b64decode
from math import ceil, sqrt

from context_lsp.core.message import Media

# For a picture that is given by its address, or that cannot be read.
ASSUMED_SIZE = (1024, 1024)
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")
_BYTES_PER_PAGE = 60_000
_TOKENS_PER_PAGE = {"gemini": 560, "gemini-tiles": 258, "claude": 2250, "claude-large": 2250}
# 32 tokens a second, at about 128 kbit/s.
_SOUND_BYTES_PER_TOKEN = 500
# Of video, at a frame a second, with its sound.
_TOKENS_PER_SECOND = {"gemini": 102}
_GPT_VERSION = re.compile(r"gpt-(\d)(?:[.-](\d)(?!\d))?")


def model_traits(rule: str, model: str) -> tuple[object, ...]:
    """What the price of a picture depends on, besides the rule."""
    version = min(max(_version(model), (5, 3)), (5, 5))
    return (re.findall("o4|mini|nano", model), version) if rule == "patches" else ()


def media_tokens(media: Media, rule: str, model: str) -> int:
    data = _decoded(media.data)
    if media.kind == "image":
        return _image_tokens(*_dimensions(data), media.detail, rule, model)
    if media.seconds:
        return ceil(media.seconds * _TOKENS_PER_SECOND.get(rule, 295))
    if media.kind != "file":
        return max(256, len(data) // _SOUND_BYTES_PER_TOKEN)
    if data and not data.startswith(b"%PDF"):
        return len(data) // 4
    pages = len(_PDF_PAGE.findall(data)) or ceil(len(data) / _BYTES_PER_PAGE) or 1
    return pages * _TOKENS_PER_PAGE.get(rule, 1200)


def _image_tokens(width: float, height: float, detail: str, rule: str, model: str) -> int:
    match rule:
        case "patches" if small := re.search(r"mini|nano", model):
            factor = 1.72 if "o4" in model else 2.46 if small[0] == "nano" else 1.62
            return ceil(min(1536, ceil(width / 32) * ceil(height / 32)) * factor)
        case "patches" if detail == "original" or (_version(model) >= (5, 4) and detail != "low"):
            # From 5.5 on, a picture keeps its size unless the request says otherwise.
            whole = detail == "original" or (detail != "high" and _version(model) >= (5, 5))
            edge, most = (6000, 10_000) if whole else (2048, 2500)
            scale = min(1, edge / max(width, height))
            return min(most, ceil(width * scale / 32) * ceil(height * scale / 32))
        case "tiles" | "tiles-mini" | "patches":
            base, rate = {"tiles": (85, 170), "tiles-mini": (2833, 5667)}.get(rule, (70, 140))
            scale = min(1, 2048 / max(width, height), 768 / min(width, height))
            tiles = ceil(round(width * scale) / 512) * ceil(round(height * scale) / 512)
            return base if detail == "low" else base + rate * max(1, tiles)
        case "claude":
            scale = min(1, 1568 / max(width, height), sqrt(1600 * 750 / (width * height)))
            return min(1600, ceil(width * height * scale**2 / 750))
        case "claude-large":
            scale = min(1, 2576 / max(width, height))
            return min(4784, ceil(width * scale / 28) * ceil(height * scale / 28))
        case "gemini-tiles":
            return 258 * min(8, ceil(width / 768) * ceil(height / 768))
        case "gemini":
            return 1120
    return 768


def _version(model: str) -> tuple[int, int]:
    found = _GPT_VERSION.search(model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _dimensions(data: bytes) -> tuple[float, float]:
    import imagesize

    width, height = imagesize.get(io.BytesIO(data))
    return (width, height) if width > 0 and height > 0 else ASSUMED_SIZE


def _decoded(data: str) -> bytes:
    try:
        return b64decode(data + "==", altchars=b"-_")
    except ValueError:
        return b""
