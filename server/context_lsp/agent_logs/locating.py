"""Finding the sessions that other agents have saved for a folder. It is cheap to repeat."""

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

from context_lsp.agent_logs import opencode_database, vscode_storage
from context_lsp.agent_logs.glance import describe
from context_lsp.agent_logs.lines import sound_records
from context_lsp.agent_logs.reader import table, text
from context_lsp.core.paths import agent_home, path_key
from context_lsp.protocol.errors import UserError
from context_lsp.protocol.wire import Json
from context_lsp.protocol.workspace import AgentSession

MOST_SESSIONS = 50
_OPENING_RECORDS = 20
_LONGEST_CLAUDE_FOLDER = 200

# What a log's opening says of its folder, which never changes.
_folders: dict[Path, str] = {}
_databases: dict[Path, tuple[tuple[int, ...], list[opencode_database.Listed]]] = {}


class FoundLog(NamedTuple):
    """`path` is what `context/import` takes. `size` is 0 for a session in a database."""

    path: Path
    source: str
    modified: float
    size: int
    # Where its agent works, if that is below the root.
    subfolder: str = ""


class Root:
    """A folder, in each of its spellings. With `below`, it holds its subfolders too."""

    def __init__(self, path: Path, below: bool) -> None:
        self.names = {str(path), str(path.resolve())}
        self.keys = set(map(path_key, self.names))
        self.below = below
        self._starts = tuple(key.rstrip(os.sep) + os.sep for key in self.keys if below)

    def holds(self, folder: str) -> bool:
        key = path_key(folder)
        return key in self.keys or key.startswith(self._starts)

    def subfolder(self, folder: str) -> str:
        return folder if self.holds(folder) and path_key(folder) not in self.keys else ""


_Located = Iterator[tuple[Path, str]]
"""Logs, each with its agent's folder."""


def find_logs(folder: Path, below: bool = False) -> list[FoundLog]:
    """The newest first. With `below`, also those of agents that work in a subfolder."""
    root = Root(folder, below)
    found = {log.path: log for log in _opencode(root)}
    for source, find in _FINDERS.items():
        for path, own in find(root):
            with suppress(OSError):
                if (status := path.stat()).st_size:
                    facts = status.st_mtime, status.st_size, root.subfolder(own)
                    found[path] = FoundLog(path, source, *facts)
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


def _claude_code(root: Root) -> _Located:
    projects = agent_home("CLAUDE_CONFIG_DIR", ".claude") / "projects"
    spellings = (normalize(form, each) for each in root.names for form in ("NFC", "NFD"))
    for name in set(map(_claude_name, spellings)):
        # A long name is cut short, and ends in a hash that differs between builds.
        is_long = len(name) > _LONGEST_CLAUDE_FOLDER
        pattern = f"{name[:_LONGEST_CLAUDE_FOLDER]}*" if is_long or root.below else name
        for log in projects.glob(f"{pattern}/*.jsonl"):
            # Many folders have the same name here, such as any two whose names are in Chinese.
            folder = _folder_of(log, lambda record: record.get("cwd"))
            is_namesake = _claude_name(folder) == name or (is_long and folder)
            is_named = (is_long or log.parent.name == name) and not is_namesake
            if not log.name.startswith("agent-") and (root.holds(folder) or is_named):
                yield log, folder


def _claude_name(folder: str) -> str:
    """JavaScript sees a character such as an emoji as two."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", folder)


def _codex(root: Root) -> _Located:
    def folder(record: Json) -> object:
        facts = table(record.get("payload"))
        return "a sub-agent's" if "subagent" in table(facts.get("source")) else facts.get("cwd")

    logs = agent_home("CODEX_HOME", ".codex").glob("sessions/*/*/*/rollout-*.jsonl")
    return ((log, own) for log in logs if root.holds(own := _folder_of(log, folder)))


def _copilot(root: Root) -> _Located:
    def folder(record: Json) -> object:
        return table(table(record.get("data")).get("context")).get("cwd")

    logs = agent_home("COPILOT_HOME", ".copilot").glob("session-state/*/events.jsonl")
    return ((log, own) for log in logs if root.holds(own := _folder_of(log, folder)))


def _gemini(root: Root) -> _Located:
    hashes = {sha256(os.fsencode(name)).hexdigest() for name in root.names}
    for project in (agent_home("GEMINI_CLI_HOME", "") / ".gemini").glob("tmp/*"):
        folder = _text(project / ".project_root").strip()
        is_named = root.holds(folder)
        for log in project.glob("chats/session-*"):
            if (
                is_named
                or project.name in hashes
                or (
                    log.suffix == ".jsonl"
                    and _folder_of(log, lambda it: it.get("projectHash")) in hashes
                )
            ):
                yield log, folder


def _vscode(root: Root) -> _Located:
    """A chat of a subfolder is another window's."""
    return ((log, "") for log in vscode_storage.chats(root.keys))


def _opencode(root: Root) -> Iterator[FoundLog]:
    # It uses this folder on every system. A preview release has a database of its own.
    data = agent_home("XDG_DATA_HOME", ".local/share") / "opencode"
    chosen = os.environ.get("OPENCODE_DB")
    for path in [data / chosen] if chosen else data.glob("opencode*.db"):
        with suppress(OSError, UserError):
            identity = opencode_database.identity(path)
            if path not in _databases or _databases[path][0] != identity:
                _databases[path] = identity, opencode_database.sessions(path)
            for each in _databases[path][1]:
                if root.holds(each.folder):
                    facts = each.updated / 1000, 0, root.subfolder(each.folder)
                    yield FoundLog(Path(f"{path}#{each.id}"), "opencode", *facts)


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


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
