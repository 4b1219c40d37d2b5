"""The providers' wire formats: reading them, converting between them, and repairing histories."""

from context_lsp.formats.base import Format
from context_lsp.formats.bodies import (
    instruction_text,
    render,
    split_body,
    summary_item,
    system_texts,
    with_head_system,
)
from context_lsp.formats.history import replace_parts
from context_lsp.formats.pairing import legal_cuts, pair_calls
from context_lsp.formats.table import (
    FORMATS,
    detect_format,
    format_named,
    history_key,
    parse_message,
    read_usage,
    usage_of,
)
from context_lsp.formats.tools import read_tool, separate_mcp_tools

__all__ = [
    "FORMATS",
    "Format",
    "detect_format",
    "format_named",
    "history_key",
    "instruction_text",
    "legal_cuts",
    "pair_calls",
    "parse_message",
    "read_tool",
    "read_usage",
    "render",
    "replace_parts",
    "separate_mcp_tools",
    "split_body",
    "summary_item",
    "system_texts",
    "usage_of",
    "with_head_system",
]
