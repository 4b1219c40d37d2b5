"""Starting an agent through the proxy, by its environment and arguments alone."""

from pathlib import PurePath

from context_lsp.integrations.launch import claude, codex, gemini, opencode, other
from context_lsp.integrations.launch.base import Launch, Start

__all__ = ["Launch", "Start", "launch"]

_AGENTS = {
    "claude": claude.launch,
    "codex": codex.launch,
    "gemini": gemini.launch,
    "opencode": opencode.launch,
}


def launch(start: Start) -> Launch:
    made = _AGENTS.get(PurePath(start.program).stem, other.launch)(start)
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in start.env):
        # A company's proxy cannot reach this machine's loopback.
        direct = start.env.get("no_proxy") or start.env.get("NO_PROXY")
        hosts = direct if direct == "*" else ",".join(filter(None, [direct, "127.0.0.1"]))
        made.variables |= {"NO_PROXY": hosts, "no_proxy": hosts}
    return made
