"""Other agents' logs: one small reader for each, chosen by what the records look like."""

from context_lsp.core.message import Json
from context_lsp.sources.logs.claude import ClaudeCodeReader
from context_lsp.sources.logs.codex import CodexReader
from context_lsp.sources.logs.copilot import CopilotReader
from context_lsp.sources.logs.gemini import GeminiReader
from context_lsp.sources.logs.reader import LogReader
from context_lsp.sources.logs.vscode import VsCodeReader

_READERS = (CodexReader, CopilotReader, GeminiReader, VsCodeReader, ClaudeCodeReader)


def reader_for(record: Json) -> LogReader | None:
    return next((reader() for reader in _READERS if reader.recognises(record)), None)
