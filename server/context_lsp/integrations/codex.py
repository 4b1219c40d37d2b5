"""Installing in Codex: a hook that follows its own compaction, and the MCP server."""

import os
from collections.abc import Sequence
from pathlib import Path

from context_lsp.core.paths import agent_home
from context_lsp.integrations.installing import (
    NAME,
    Receipt,
    Report,
    find_agent,
    hook,
    remove_files,
    run_agent,
    shell_line,
)
from context_lsp.integrations.user_files import UserFile
from context_lsp.protocol.wire import Json

_EVENT = "SessionStart"
# Codex starts a server with few of its own variables, and these say where conversations are.
_VARIABLES = ("CODEX_HOME", "CONTEXT_LSP_HOME")


def install(program: Sequence[str]) -> Report:
    report, (folder, config, hooks) = Report("codex"), _places()
    groups = hooks.get("hooks", _EVENT, kind=list)
    if hooks.has_bom:
        raise hooks.unreadable("it starts with a byte order mark, for which Codex ignores it")
    server, codex = config.get("mcp_servers", NAME), find_agent("codex")
    receipt = Receipt.read(folder)
    receipt.note_missing(config)
    receipt.note_missing(
        hooks, hooks="hooks" in hooks.value, **{_EVENT: _EVENT in hooks.get("hooks")}
    )

    wanted = shell_line(*program, "mcp")
    if server and _launch(server) != receipt.commands.get("server"):
        report.notes.append(f"Your own MCP server `{NAME}` in {config.path} stays.")
    elif _launch(server) != wanted:
        given = [(name, Path(os.environ[name])) for name in _VARIABLES if os.environ.get(name)]
        variables = [f"--env={name}={path.expanduser().absolute()}" for name, path in given]
        _change_config(config, codex, "add", NAME, *variables, "--", *program, "mcp")
        receipt.commands["server"] = wanted
        receipt.save(folder)
        done = "Updated" if server else "Added"
        report.changes.append(f"{done} the MCP server `{NAME}` in {config.path}.")

    ours = hook("compact", program, "record", "codex")
    command = ours["hooks"][0]["command"]
    if not any(command in _commands(group) for group in groups):
        others = _without(groups, receipt.commands.get("hook"))
        # Ours goes last, as Codex knows an approved hook by its place.
        hooks.save_json(hooks.value | {"hooks": hooks.get("hooks") | {_EVENT: [*others, ours]}})
        receipt.commands["hook"] = command
        receipt.save(folder)
        done = "Added" if others == groups else "Updated"
        report.changes.append(f"{done} a hook in {hooks.path}.")
    report.notes.append(
        "Codex runs a hook only once you have approved it: start Codex, and do so under /hooks. "
        "From then on, context-lsp's record follows each of its compactions."
    )
    return report


def uninstall() -> Report:
    report, (folder, config, hooks) = Report("codex"), _places()
    groups, receipt = hooks.get("hooks", _EVENT, kind=list), Receipt.read(folder)
    server = config.get("mcp_servers", NAME)
    if server and _launch(server) == receipt.commands.get("server"):
        left = _change_config(config, find_agent("codex"), "remove", NAME)
        if not left.strip() and config.path.name in receipt.created:
            config.remove()
        report.changes.append(f"Removed the MCP server `{NAME}` from {config.path}.")
    elif server:
        report.notes.append(f"The MCP server `{NAME}` in {config.path} is your own, and stays.")
    if (others := _without(groups, receipt.commands.get("hook"))) != groups:
        events = receipt.pruned(hooks.get("hooks") | {_EVENT: others})
        receipt.put_back(hooks, receipt.pruned(hooks.value | {"hooks": events}))
        report.changes.append(f"Removed a hook from {hooks.path}.")
    remove_files(folder)
    return report


def _places() -> tuple[Path, UserFile, UserFile]:
    home = agent_home("CODEX_HOME", ".codex").absolute()
    return home / NAME, UserFile(home / "config.toml"), UserFile(home / "hooks.json")


def _change_config(config: UserFile, codex: str, *arguments: str) -> str:
    """The file's new text. Codex keeps its comments, but not its line ends, which are put back."""
    run_agent(codex, "mcp", *arguments)
    text = UserFile(config.path).text
    config.save(text)
    return text


def _launch(server: Json) -> str:
    arguments = server.get("args")
    words = [server.get("command"), *(arguments if isinstance(arguments, list) else ())]
    return shell_line(*map(str, words))


def _commands(group: object) -> list[object]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    if not isinstance(handlers, list):
        return []
    return [each.get("command") if isinstance(each, dict) else None for each in handlers]


def _without(groups: list[Json], command: str | None) -> list[Json]:
    """A hook that the user has put in our group stays there."""
    left = []
    for group in groups:
        commands = _commands(group)
        if command is None or command not in commands:
            left.append(group)
        elif kept := [h for h, its in zip(group["hooks"], commands, strict=True) if its != command]:
            left.append(group | {"hooks": kept})
    return left
