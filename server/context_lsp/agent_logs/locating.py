"""Finding the sessions that other agents have saved for a folder. It is cheap to repeat."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from platformdirs import user_config_path

from context_lsp.agent_logs import opencode_database
from context_lsp.agent_logs.glance import describe
from context_lsp.agent_logs.lines import sound_records
from context_lsp.agent_logs.reader import table, text
from context_lsp.core.paths import agent_home, local_path, path_key
from context_lsp.protocol.errors import UserError
from context_lsp.protocol.wire import Json
from context_lsp.protocol.workspace import AgentSession

MOST_SESSIONS = 50
_OPENING_RECORDS = 20
_LONGEST_CLAUDE_FOLDER = 200
_EDITORS = ("Code", "Code - Insiders", "VSCodium")
# Our own chat participant's conversations are stored sessions already.
_OWN_PARTICIPANT = b'"contextLsp.chat"'
_CHAT_OPENING_BYTES = 256 * 1024

# What a log's opening says of its folder, which never changes.
_folders: dict[Path, str] = {}
_databases: dict[Path, tuple[tuple[int, ...], list[opencode_database.Listed]]] = {}


class FoundLog(NamedTuple):
    """`path` is what `context/import` takes. `size` is 0 for a session in a database."""

    path: Path
    source: str
    modified: float
    size: int


def find_logs(root: Path) -> list[FoundLog]:
    """The newest first."""
    roots = {str(root), str(root.resolve())}
    found = {log.path: log for log in _opencode(roots)}
    for source, find in _FINDERS.items():
        for path in find(roots):
            with suppress(OSError):
                if (status := path.stat()).st_size:
                    found[path] = FoundLog(path, source, status.st_mtime, status.st_size)
    return sorted(found.values(), key=lambda log: log.modified, reverse=True)[:MOST_SESSIONS]


def agent_sessions(root: Path) -> list[AgentSession]:
    return [
        AgentSession(
            path=str(log.path),
            source=log.source,
            title=describe(log.path).title,
            updated_at=datetime.fromtimestamp(log.modified, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        for log in find_logs(root)
    ]


def _claude_code(roots: set[str]) -> Iterator[Path]:
    projects = agent_home("CLAUDE_CONFIG_DIR", ".claude") / "projects"
    names = {_claude_name(normalize(form, root)) for root in roots for form in ("NFC", "NFD")}
    keys = _keys(roots)
    for name in names:
        # A long name is cut short, and ends in a hash that differs between builds.
        is_long = len(name) > _LONGEST_CLAUDE_FOLDER
        start = name[:_LONGEST_CLAUDE_FOLDER]
        for log in (
            projects.glob(f"{start}*/*.jsonl") if is_long else (projects / name).glob("*.jsonl")
        ):
            # Many folders have the same name here, such as any two whose names are in Chinese.
            folder = _folder_of(log, lambda record: record.get("cwd"))
            is_namesake = _claude_name(folder) == name or (is_long and folder)
            if not log.name.startswith("agent-") and (path_key(folder) in keys or not is_namesake):
                yield log


def _claude_name(folder: str) -> str:
    """JavaScript sees a character such as an emoji as two."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", folder)


def _codex(roots: set[str]) -> Iterator[Path]:
    def folder(record: Json) -> object:
        facts = table(record.get("payload"))
        return "a sub-agent's" if "subagent" in table(facts.get("source")) else facts.get("cwd")

    keys = _keys(roots)
    logs = agent_home("CODEX_HOME", ".codex").glob("sessions/*/*/*/rollout-*.jsonl")
    return (log for log in logs if path_key(_folder_of(log, folder)) in keys)


def _copilot(roots: set[str]) -> Iterator[Path]:
    def folder(record: Json) -> object:
        return table(table(record.get("data")).get("context")).get("cwd")

    keys = _keys(roots)
    logs = agent_home("COPILOT_HOME", ".copilot").glob("session-state/*/events.jsonl")
    return (log for log in logs if path_key(_folder_of(log, folder)) in keys)


def _gemini(roots: set[str]) -> Iterator[Path]:
    keys, hashes = _keys(roots), {sha256(os.fsencode(root)).hexdigest() for root in roots}
    for project in (agent_home("GEMINI_CLI_HOME", "") / ".gemini").glob("tmp/*"):
        is_named = path_key(_text(project / ".project_root").strip()) in keys
        for log in project.glob("chats/session-*"):
            if (
                is_named
                or project.name in hashes
                or (
                    log.suffix == ".jsonl"
                    and _folder_of(log, lambda it: it.get("projectHash")) in hashes
                )
            ):
                yield log


def _vscode(roots: set[str]) -> Iterator[Path]:
    keys = _keys(roots)
    for editor in _EDITORS:
        storage = user_config_path(editor, appauthor=False, roaming=True) / "User"
        for marker in storage.glob("workspaceStorage/*/workspace.json"):
            with suppress(ValueError, RecursionError):
                if marker not in _folders:
                    folder = text(table(json.loads(_text(marker))).get("folder"))
                    _folders[marker] = local_path(folder)
                if path_key(_folders[marker]) in keys:
                    yield from filter(_is_another_chat, marker.parent.glob("chatSessions/*.json*"))


def _is_another_chat(log: Path) -> bool:
    """Whether it has a prompt, and the first was not for us."""
    if log not in _folders:
        with suppress(OSError), log.open("rb") as file:
            opening = file.read(_CHAT_OPENING_BYTES)
            if b'"message"' in opening or len(opening) == _CHAT_OPENING_BYTES:
                _folders[log] = "" if _OWN_PARTICIPANT in opening else str(log.parent)
    return bool(_folders.get(log))


def _opencode(roots: set[str]) -> Iterator[FoundLog]:
    # It uses this folder on every system. A preview release has a database of its own.
    data, keys = agent_home("XDG_DATA_HOME", ".local/share") / "opencode", _keys(roots)
    chosen = os.environ.get("OPENCODE_DB")
    for path in [data / chosen] if chosen else data.glob("opencode*.db"):
        with suppress(OSError, UserError):
            identity = opencode_database.identity(path)
            if path not in _databases or _databases[path][0] != identity:
                _databases[path] = identity, opencode_database.sessions(path)
            for each in _databases[path][1]:
                if path_key(each.folder) in keys:
                    yield FoundLog(Path(f"{path}#{each.id}"), "opencode", each.updated / 1000, 0)


_FINDERS = {
    "claude-code": _claude_code,
    "codex": _codex,
    "copilot-cli": _copilot,
    "gemini-cli": _gemini,
    "vscode-chat": _vscode,
}


def _folder_of(log: Path, stated: Callable[[Json], object]) -> str:
    """The first that the log's opening records state; empty if none does yet."""
    if log not in _folders:
        opening = islice(sound_records(log), _OPENING_RECORDS)
        if folder := next(filter(None, (text(stated(record)) for record in opening)), ""):
            _folders[log] = folder
    return _folders.get(log, "")


def _keys(roots: set[str]) -> set[str]:
    return {path_key(root) for root in roots}


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
