"""Finding the sessions that other agents have saved for a folder."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platformdirs import user_config_path

from context_lsp.agent_logs.reader import table, text
from context_lsp.agent_logs.readers import reader_for
from context_lsp.analysis.calls import one_line
from context_lsp.analysis.words import typed_text
from context_lsp.core.transcript import Said
from context_lsp.formats import parse_message
from context_lsp.protocol.errors import UserError
from context_lsp.protocol.wire import Json
from context_lsp.protocol.workspace import AgentSession

MOST_SESSIONS = 50
_TITLE_LINES = 60
_LONGEST_LINE = 4 * 1024 * 1024
_EDITORS = ("Code", "Code - Insiders", "VSCodium")


def agent_sessions(root: Path) -> list[AgentSession]:
    """The newest first."""
    roots = {str(root), str(root.resolve())}
    finders = {
        "claude-code": _claude_code,
        "codex": _codex,
        "copilot-cli": _copilot,
        "gemini-cli": _gemini,
        "vscode-chat": _vscode,
    }
    found = {}
    for source, find in finders.items():
        for path in find(roots):
            with suppress(OSError):
                if (status := path.stat()).st_size:
                    found[path] = status.st_mtime, source
    newest = sorted(found, key=found.__getitem__, reverse=True)[:MOST_SESSIONS]
    return [
        AgentSession(
            path=str(path),
            source=found[path][1],
            title=_title(path),
            updated_at=datetime.fromtimestamp(found[path][0], UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        for path in newest
    ]


def _claude_code(roots: set[str]) -> Iterator[Path]:
    projects = _home("CLAUDE_CONFIG_DIR", ".claude") / "projects"
    for root in roots:
        logs = (projects / re.sub(r"[^A-Za-z0-9]", "-", root)).glob("*.jsonl")
        yield from (log for log in logs if not log.name.startswith("agent-"))


def _codex(roots: set[str]) -> Iterator[Path]:
    for log in _home("CODEX_HOME", ".codex").glob("sessions/*/*/*/rollout-*.jsonl"):
        facts = table(next(_records(log), {}).get("payload"))
        if text(facts.get("cwd")) in roots and "subagent" not in table(facts.get("source")):
            yield log


def _copilot(roots: set[str]) -> Iterator[Path]:
    for log in _home("COPILOT_HOME", ".copilot").glob("session-state/*/events.jsonl"):
        context = table(table(next(_records(log), {}).get("data")).get("context"))
        if text(context.get("cwd")) in roots:
            yield log


def _gemini(roots: set[str]) -> Iterator[Path]:
    hashes = {sha256(os.fsencode(root)).hexdigest() for root in roots}
    for log in (Path.home() / ".gemini").glob("tmp/*/chats/session-*"):
        project = log.parent.parent
        named = _text(project / ".project_root").strip()
        stated = text(next(_records(log), {}).get("projectHash"))
        if named in roots or {project.name, stated} & hashes:
            yield log


def _vscode(roots: set[str]) -> Iterator[Path]:
    for editor in _EDITORS:
        storage = user_config_path(editor, appauthor=False, roaming=True) / "User"
        for marker in storage.glob("workspaceStorage/*/workspace.json"):
            with suppress(ValueError):
                address = urlsplit(text(table(json.loads(_text(marker))).get("folder")))
                # A Windows drive comes after a slash.
                if Path(re.sub(r"^/(?=\w:)", "", unquote(address.path))) in map(Path, roots):
                    yield from marker.parent.glob("chatSessions/*.json*")


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _title(path: Path) -> str:
    reader = None
    for record in islice(_records(path), _TITLE_LINES):
        if reader := reader or reader_for(record):
            with suppress(UserError):
                reader.feed(record)
    if reader is None:
        return path.stem
    transcript = reader.transcript()
    said = (step.raw for step in transcript.steps if isinstance(step, Said))
    typed = (typed_text(parse_message(transcript.format, raw)) for raw in said)
    return one_line(transcript.title or next(filter(None, typed), path.stem), 80)


def _records(path: Path) -> Iterator[Json]:
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
        while line := file.readline(_LONGEST_LINE):
            if line.strip():
                yield table(json.loads(line))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
