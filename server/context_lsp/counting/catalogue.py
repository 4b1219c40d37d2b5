"""The limits of hosted models, from the shipped catalogue."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from context_lsp.counting.model_ids import read_model_id, undated

CATALOGUE = Path(__file__).parent / "data" / "models.tsv"

# Words that name a release stage or a mode of the same model. Others, such as `mini` or `32k`,
# may name a model with another window.
_MODE = re.compile(r"-(?:preview|exp|experimental|beta|thinking|fast|low|medium|x?high|1m|v\d)$")

# Models that the catalogue's source has dropped, but that saved conversations still name.
_RETIRED = {
    "chatgpt-4o": (128_000, 16_384),
    "gemini-1-5-flash": (1_048_576, 8192),
    "gemini-1-5-pro": (2_097_152, 8192),
    "gemini-2-0-flash": (1_048_576, 8192),
    "gemini-2-0-flash-lite": (1_048_576, 8192),
    "gpt-4-32k": (32_768, 4096),
    "gpt-4-5": (128_000, 16_384),
    "o1-preview": (128_000, 32_768),
}


class ModelLimits(NamedTuple):
    window: int
    max_output: int | None


def lookup_model(model: str) -> ModelLimits | None:
    """None for an unknown model, and for a local one, whose window its server decides."""
    model_id = read_model_id(model)
    if model_id.is_local:
        return None
    rows = (
        _row(host + name) for name in _names(model_id.name) for host in (f"{model_id.host}/", "")
    )
    limits = next(filter(None, rows), None)
    if model_id.window:
        return ModelLimits(model_id.window, limits.max_output if limits else None)
    return limits


def _names(name: str) -> Iterator[str]:
    """The name, then ever more general forms of it."""
    while True:
        yield name
        general = undated(name)
        if general == name:
            general = _MODE.sub("", name)
        if general == name:
            return
        name = general


def _row(key: str) -> ModelLimits | None:
    # One search of the text is far quicker than parsing thousands of rows.
    text = _catalogue_text()
    start = text.find(f"\n{key}\t")
    if start < 0 or not key.isprintable():
        return ModelLimits(*_RETIRED[key]) if key in _RETIRED else None
    _, window, max_output = text[start + 1 : text.index("\n", start + 1)].split("\t")
    return ModelLimits(int(window), int(max_output) or None)


@cache
def _catalogue_text() -> str:
    return CATALOGUE.read_text(encoding="utf-8")
