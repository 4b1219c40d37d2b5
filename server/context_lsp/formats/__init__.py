"""The providers' wire formats: reading them, converting between them, and repairing histories."""

from context_lsp.formats.building import render, summary_item
from context_lsp.formats.detection import detect_format
from context_lsp.formats.lines import replace_parts
from context_lsp.formats.pairing import legal_cuts, pair_calls
from context_lsp.formats.reading import FORMATS, history_key, parse_message
from context_lsp.formats.splitting import split_body
from context_lsp.formats.system import instruction_text, system_texts, with_head_system
from context_lsp.formats.tools import read_tool, separate_mcp_tools
from context_lsp.formats.usage import read_usage

__all__ = [
    "FORMATS",
    "detect_format",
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
    "with_head_system",
]
