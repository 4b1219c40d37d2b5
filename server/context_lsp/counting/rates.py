"""What each family of models charges for, read from `data/rates.toml`."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from context_lsp.counting.model_ids import read_model_id

TABLE = Path(__file__).parent / "data" / "rates.toml"


class Rates(Struct, frozen=True):
    """Tokens for one of each thing. A count is linear in these, which is how they are fitted."""

    request: float = 0
    system: float = 0
    message: float = 0
    # For each token of `Family.vocabulary`, and then what it undercounts.
    text: float = 0
    digit: float = 0
    newline: float = 0
    symbol: float = 0
    call: float = 0
    call_name: float = 0
    argument: float = 0
    parallel: float = 0
    parallel_call: float = 0
    result: float = 0
    # For each character of encrypted reasoning, beyond its envelope.
    signature: float = 0
    # For asking the model to think.
    thinking: float = 0
    adaptive_thinking: float = 0
    # The hidden prompt that comes with any tools, and what changes it.
    tools: float = 0
    tools_with_system: float = 0
    forced_tool: float = 0
    named_tool: float = 0
    tool: float = 0
    tool_text: float = 0
    tool_description: float = 0
    tool_field: float = 0
    tool_keyword: float = 0
    schema: float = 0
    schema_text: float = 0


class Family(Struct, frozen=True):
    name: str
    rates: Rates
    vocabulary: str = "o200k_base"
    # Whether the vocabulary is the model's own.
    exact: bool = False
    tool_style: str = "json"
    images: str = "flat"
    # Whether the reasoning of earlier turns is shown to the model again.
    keeps_reasoning: bool = False


def family_of(model: str, format: str) -> Family:
    """The first row that matches. The table's last row matches everything."""
    name = read_model_id(model).name
    return next(
        family(key)
        for key, row in rows().items()
        if re.search(row["match"], name) and row.get("format", format) == format
    )


def family(name: str) -> Family:
    values = _inherited(name)
    return convert(values | {"name": name, "rates": values}, Family)


@cache
def rows() -> dict[str, dict[str, Any]]:
    return tomllib.loads(TABLE.read_text(encoding="utf-8"))


def _inherited(name: str) -> dict[str, Any]:
    row = rows()[name]
    return (_inherited(row["like"]) if "like" in row else {}) | row
