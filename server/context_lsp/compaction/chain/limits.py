"""The chain strategy's limits: a profile's defaults, then PentAGI's variables, then settings."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import asdict, replace

from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import ChainSettings


class ChainLimits(Struct, frozen=True):
    keep_qa_sections: int = 1
    preserve_last: bool = True
    last_sec_bytes: int = 51200
    max_bp_bytes: int = 16384
    max_qa_sections: int = 10
    max_qa_bytes: int = 65536
    use_qa: bool = True
    sum_msg_human_in_qa: bool = False


_ASSISTANT = ChainLimits(3, last_sec_bytes=76800, max_qa_sections=7, max_qa_bytes=76800)
_FIXED_FOR_ASSISTANT = ("use_qa", "sum_msg_human_in_qa")
# As Go reads a boolean.
_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


def chain_limits(settings: ChainSettings | None, environment: Mapping[str, str]) -> ChainLimits:
    given = {k: v for k, v in asdict(settings or ChainSettings()).items() if v not in (UNSET, None)}
    assistant = given.get("profile") == "assistant"
    limits = _ASSISTANT if assistant else ChainLimits()
    changes: dict[str, Any] = {}
    for name, default in asdict(limits).items():
        variable = f"{'ASSISTANT_' if assistant else ''}SUMMARIZER_{name.upper()}"
        if assistant and name in _FIXED_FOR_ASSISTANT:
            continue
        if name in given:
            changes[name] = given[name]
        elif text := environment.get(variable, "").strip():
            changes[name] = _read(variable, text, isinstance(default, bool))
    return replace(limits, **changes)


def _read(variable: str, text: str, boolean: bool) -> int | bool:
    if boolean and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if not boolean and text.isdecimal() and len(text) < 16 and int(text) > 0:
        return int(text)
    expected = "true or false" if boolean else "a whole number above 0"
    raise InvalidParamsError(variable, f"expected {expected}, got {text[:40]!r}")
