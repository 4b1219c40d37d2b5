"""Where each agent finds its instructions, skills and MCP servers.

Claude Code, Codex, Gemini CLI and opencode are checked against their real requests by `make e2e`.
The others follow their makers' documentation.
"""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from context_lsp.core.paths import agent_home
from context_lsp.workspace.files import Folder, setting
from context_lsp.workspace.instructions import USER, Instructions, Origin
from context_lsp.workspace.mcp_configs import ConfigFile

_CODEX_BYTES = 32 * 1024


class Agent(NamedTuple):
    title: str
    load: Callable[[Instructions], None]
    # The user's own come first, so that a bare name starts theirs and not a project's namesake.
    config_files: Callable[[Folder], Iterator[ConfigFile]]
    # As the readers of logs call it.
    sources: tuple[str, ...] = ()


def _claude(found: Instructions) -> None:
    folder, home = found.folder, agent_home("CLAUDE_CONFIG_DIR", ".claude")
    project = str(folder.repository or folder.path)
    own = USER.with_imports(None)
    found.add(home / "CLAUDE.md", own)
    found.add_rules(home, "rules/**/*.md", own, "paths", always=True)
    names = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"]
    places = (each / name for each in folder.from_top for name in names)
    if not any(os.path.lexists(path) and path != home / "CLAUDE.md" for path in places):
        names = ["AGENTS.md", ".claude/AGENTS.md"]
    state = found.settings(_claude_state(), USER)
    approved = setting(state, "projects", project, "hasClaudeMdExternalIncludesApproved") is True
    import_limit = None if approved else folder.path
    for each in folder.from_top:
        origin = found.origin(each).with_imports(import_limit)
        for name in names:
            found.add(each / name, origin)
        found.add_rules(each, ".claude/rules/**/*.md", origin, "paths", always=True)
    memory = home / "projects" / re.sub(r"[^A-Za-z0-9]", "-", project) / "memory" / "MEMORY.md"
    found.add(memory, Origin("its memory of this project", None))
    found.add_nested(names, found.origin(folder.path).with_imports(import_limit))
    _skills(found, [home], folder.from_repository, ".claude")


def _claude_state() -> Path:
    return agent_home("CLAUDE_CONFIG_DIR", "") / ".claude.json"


def _claude_configs(folder: Folder) -> Iterator[ConfigFile]:
    project = ("projects", str(folder.repository or folder.path), "mcpServers")
    yield ConfigFile(_claude_state(), None, (project, ("mcpServers",)))
    for each in reversed(folder.from_repository):
        yield ConfigFile(each / ".mcp.json", folder.limit_of(each), private=False)


def _codex(found: Instructions) -> None:
    folder, home = found.folder, agent_home("CODEX_HOME", ".codex")
    config = _merged(found, _codex_configs(folder))
    names = ["AGENTS.override.md", "AGENTS.md"]
    # An empty override gives way here, but in a project it silences its folder.
    if not found.add(home / names[0], USER):
        found.add(home / names[1], USER)
    names += _strings(config.get("project_doc_fallback_filenames"))
    room = config.get("project_doc_max_bytes")
    room = max(0, room) if isinstance(room, int) else _CODEX_BYTES
    for each in folder.from_repository:
        if paths := [each / name for name in names if os.path.lexists(each / name)]:
            room -= found.add(paths[0], found.origin(each), room)
    found.add_nested(names, found.origin(folder.path))
    _skills(found, [home, Path.home() / ".agents"], folder.from_repository, ".codex", ".agents")


def _codex_configs(folder: Folder) -> Iterator[ConfigFile]:
    keys = (("mcp_servers",),)
    yield ConfigFile(agent_home("CODEX_HOME", ".codex") / "config.toml", None, keys)
    for each in folder.from_repository:
        yield ConfigFile(each / ".codex" / "config.toml", folder.limit_of(each), keys)


def _gemini(found: Instructions) -> None:
    folder, home = found.folder, agent_home("GEMINI_CLI_HOME", "")
    config = _merged(found, _gemini_configs(folder))
    names = [*_strings(setting(config, "context", "fileName")), "GEMINI.md"]
    # A project may choose the names, so they must not lead out of the user's folder.
    for name in (name for name in names if name.endswith(".md") and name == Path(name).name):
        found.add(home / ".gemini" / name, USER.with_imports(None))
    for each in folder.from_repository:
        for name in names:
            found.add(each / name, found.origin(each).with_imports(folder.limit_of(each)))
    found.add_nested(names, found.origin(folder.path).with_imports(folder.limit_of(folder.path)))
    _skills(found, [home / ".gemini", home / ".agents"], [folder.path], ".gemini", ".agents")


def _gemini_configs(folder: Folder) -> Iterator[ConfigFile]:
    home = agent_home("GEMINI_CLI_HOME", "")
    for each, limit in ((home, None), (folder.path, folder.limit_of(folder.path))):
        yield ConfigFile(each / ".gemini" / "settings.json", limit, variable=r"\$([A-Za-z_]\w*)")


def _opencode(found: Instructions) -> None:
    folder, home, user = found.folder, _opencode_home(), Path.home()
    own = home / "AGENTS.md"
    found.add(own if os.path.lexists(own) else user / ".claude" / "CLAUDE.md", USER)
    upward = (folder.from_repository if folder.repository else folder.from_top)[::-1]
    for name in ("AGENTS.md", "CLAUDE.md", "CONTEXT.md"):
        if holders := [each for each in upward if os.path.lexists(each / name)]:
            for each in holders:
                found.add(each / name, found.origin(each))
            break
    for file in _opencode_configs(folder):
        origin = Origin(f"named in {folder.name_of(file.path)}", file.limit)
        for pattern in _strings(found.settings(file.path, origin).get("instructions")):
            for path in _matches(found, pattern, file.limit):
                found.add(path, origin)
    found.add_nested(("AGENTS.md",), found.origin(folder.path))
    homes = [home, user / ".claude", user / ".agents"]
    _skills(found, homes, folder.from_repository, ".opencode", ".claude", ".agents")


def _opencode_home() -> Path:
    return agent_home("XDG_CONFIG_HOME", ".config") / "opencode"


def _opencode_configs(folder: Folder) -> Iterator[ConfigFile]:
    projects = [(each, folder.limit_of(each)) for each in folder.from_repository]
    for each, limit in ((_opencode_home(), None), *projects):
        for name in ("opencode.json", "opencode.jsonc"):
            yield ConfigFile(each / name, limit, (("mcp",),), variable=r"\{env:(\w+)\}")


def _copilot(found: Instructions) -> None:
    root, home = found.folder.path, agent_home("COPILOT_HOME", ".copilot")
    origin, rules = found.origin(root), "instructions/**/*.instructions.md"
    found.add(home / "copilot-instructions.md", USER)
    found.add_rules(home, rules, USER, "applyTo", always=False)
    for name in (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md"):
        found.add(root / name, origin)
    found.add_rules(root, f".github/{rules}", origin, "applyTo", always=False)
    found.add_nested(("AGENTS.md",), origin)
    _skills(found, [home], [root], ".github", ".claude", ".agents")


def _copilot_configs(folder: Folder) -> Iterator[ConfigFile]:
    yield ConfigFile(agent_home("COPILOT_HOME", ".copilot") / "mcp-config.json", None)
    yield from _shared_configs(folder, ".vscode/mcp.json", ".mcp.json")


def _cursor(found: Instructions) -> None:
    root = found.folder.path
    origin = found.origin(root)
    for name in ("AGENTS.md", ".cursorrules"):
        found.add(root / name, origin)
    found.add_rules(root, ".cursor/rules/**/*.mdc", origin, "globs", always=False)
    found.add_nested(("AGENTS.md",), origin)
    _skills(found, [Path.home() / ".cursor"], [root], ".cursor", ".agents")


def _cursor_configs(folder: Folder) -> Iterator[ConfigFile]:
    yield ConfigFile(Path.home() / ".cursor" / "mcp.json", None)
    yield from _shared_configs(folder, ".cursor/mcp.json")


def _cline(found: Instructions) -> None:
    root, user = found.folder.path, Path.home()
    origin = found.origin(root)
    found.add(user / ".agents" / "AGENTS.md", USER)
    found.add_rules(user, "Documents/Cline/Rules/**/*.md", USER, "paths", always=True)
    for pattern in (".clinerules/*.md", ".clinerules/*.txt", ".cline/rules/**/*.md"):
        found.add_rules(root, pattern, origin, "paths", always=True)
    for name in (".clinerules", ".cursorrules", ".windsurfrules", "AGENTS.md"):
        if not (root / name).is_dir():
            found.add(root / name, origin)
    _skills(found, [user / ".cline"], [root], ".cline", ".clinerules", ".claude")


def _any(found: Instructions) -> None:
    """What one agent or another loads from the folder itself. Nothing outside it is read."""
    root = found.folder.path
    plain = Origin("", root)
    for name, agent in (
        ("AGENTS.md", "most agents"),
        (".github/copilot-instructions.md", "Copilot"),
        ("CLAUDE.md", "Claude Code"),
        (".claude/CLAUDE.md", "Claude Code"),
        ("CLAUDE.local.md", "Claude Code"),
        ("GEMINI.md", "Gemini CLI"),
    ):
        reason = f"always loaded by {agent}"
        found.add(root / name, Origin(reason, root, root, takes_imports=agent != "Copilot"))
    found.add_rules(
        root, ".github/instructions/**/*.instructions.md", plain, "applyTo", always=False
    )
    found.add_rules(root, ".claude/rules/**/*.md", plain, "paths", always=True)
    found.add_nested(("AGENTS.md", "CLAUDE.md", "GEMINI.md"), plain.with_imports(root))


def _any_configs(folder: Folder) -> Iterator[ConfigFile]:
    return _shared_configs(folder, ".vscode/mcp.json", ".mcp.json", ".cursor/mcp.json")


def _shared_configs(folder: Folder, *names: str) -> Iterator[ConfigFile]:
    return (ConfigFile(folder.path / name, folder.path, private=False) for name in names)


def _skills(found: Instructions, homes: list[Path], folders: list[Path], *names: str) -> None:
    for home in homes:
        found.add_skills(home / "skills", USER)
    for folder in folders:
        for name in names:
            found.add_skills(folder / name / "skills", found.origin(folder))


def _merged(found: Instructions, files: Iterator[ConfigFile]) -> dict[str, Any]:
    read = (found.settings(file.path, Origin("", file.limit)) for file in files)
    return {key: value for settings in read for key, value in settings.items()}


def _matches(found: Instructions, pattern: str, limit: Path | None) -> list[Path]:
    """An address matches no file, and so is never fetched. A project searches only itself."""
    given = Path(os.path.expanduser(pattern))  # noqa: PTH111
    folders = found.folder.from_repository[::-1]
    try:
        if given.anchor or ".." in given.parts:
            return [] if limit else sorted((folders[0] / given.parent).glob(given.name))
        return [path for folder in folders for path in found.matches(folder, pattern, limit)]
    except (OSError, ValueError):
        return []


def _strings(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str) and each.strip("./")]


ANY = Agent("any agent", _any, _any_configs)
AGENTS = {
    "claude": Agent("Claude Code", _claude, _claude_configs, ("claude-code",)),
    "codex": Agent("Codex", _codex, _codex_configs),
    "gemini": Agent("Gemini CLI", _gemini, _gemini_configs, ("gemini-cli",)),
    "opencode": Agent("opencode", _opencode, _opencode_configs),
    "copilot": Agent("Copilot", _copilot, _copilot_configs, ("copilot-cli", "vscode-chat")),
    "cursor": Agent("Cursor", _cursor, _cursor_configs),
    "cline": Agent("Cline", _cline, lambda folder: iter(())),
}


def agent_named(name: str) -> Agent | None:
    """By its command, or by the source of its logs."""
    return next((agent for key, agent in AGENTS.items() if name in (key, *agent.sources)), None)
