"""Other agents' logs: one small reader for each, chosen by what the records look like."""

from context_lsp.agent_logs.claude import ClaudeCodeReader
from context_lsp.agent_logs.codex import CodexReader
from context_lsp.agent_logs.copilot import CopilotReader
from context_lsp.agent_logs.gemini import GeminiReader
from context_lsp.agent_logs.opencode import OpencodeReader
from context_lsp.agent_logs.reader import LogReader
from context_lsp.agent_logs.vscode import VsCodeReader
from context_lsp.protocol.wire import Json

RECORDS_TO_RECOGNISE = 50
_READERS = (
    CodexReader,
    OpencodeReader,
    CopilotReader,
    GeminiReader,
    VsCodeReader,
    ClaudeCodeReader,
)


def reader_for(record: Json) -> LogReader | None:
    return next((reader() for reader in _READERS if reader.recognises(record)), None)
