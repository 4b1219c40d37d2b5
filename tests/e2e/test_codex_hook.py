"""`install codex`, in the real Codex."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.scripted import call, read, say

PROGRAM = Path(sys.executable).with_name("context-lsp")
DECISION = "We keep the ledger in SQLite, because Redis loses it at a restart."
# This stands in for the user's approval, for our own hook in a scratch home.
APPROVED = "--dangerously-bypass-hook-trust"


@pytest.fixture
def codex(make_agent):
    """With its home moved, and context-lsp on no PATH and at a path that needs quoting."""
    agent = make_agent("codex")
    agent.env["PATH"] = agent.env["PATH"].replace(f"{PROGRAM.parent}:", "")
    agent.settings = (agent.home / ".codex").rename(agent.home / "else where")
    agent.env["CODEX_HOME"] = str(agent.settings)
    agent.program = agent.home / 'it\'s "my" $bin é' / "context-lsp"
    agent.program.parent.mkdir()
    agent.program.symlink_to(PROGRAM)
    return agent


def test_after_its_own_compaction_an_early_decision_is_in_its_next_request(codex, scripted):
    assert "approved" in codex.run(codex.program, "install", "codex").stdout
    files = codex.files(8)
    scripted.play(read(files[0]), say(DECISION))
    codex.ask("Where should the ledger live?")
    recall = "text(await tools.mcp__context_lsp__context_recall({query: 'part0 line7'}))"
    scripted.play(*map(read, files[1:]), call("exec", recall))
    codex.ask("Read the rest.", APPROVED, "-c", "model_auto_compact_token_limit=28000", resume=True)

    [summary] = scripted.of_kind("summary")
    after = scripted.requests[scripted.requests.index(summary) + 1]
    assert after.tokens < summary.tokens
    assert DECISION not in scripted.summary["say"] and after.text.count(DECISION) == 1
    line = files[0].read_text().splitlines()[6]
    assert line not in after.text and line in scripted.turns[-1].text
    assert "newest in this folder" not in scripted.turns[-1].text
    assert not scripted.refusals


@pytest.mark.parametrize("has_files", [False, True])
def test_install_twice_and_uninstall_leave_the_settings_as_they_were(codex, has_files):
    config, hooks = codex.settings / "config.toml", codex.settings / "hooks.json"
    config.unlink()
    theirs = {"matcher": "startup", "hooks": [{"type": "command", "command": "date"}]}
    if has_files:
        config.write_bytes(b"# Mine\r\n[mcp_servers.a] # why\ncommand = 'a'  # so")
        hooks.write_text(json.dumps({"hooks": {"SessionStart": [theirs], "Stop": []}}, indent=4))

    def saved():
        return [path.read_bytes() if path.exists() else None for path in (config, hooks)]

    def changes(program, verb):
        return json.loads(codex.run(program, verb, "codex", "--json").stdout)["changes"]

    before = saved()
    assert [each.split()[0] for each in changes(PROGRAM, "install")] == ["Added"] * 2
    assert [each.split()[0] for each in changes(codex.program, "install")] == ["Updated"] * 2
    installed = saved()
    assert installed[0].startswith(before[0] or b"")
    assert json.loads(installed[1])["hooks"]["SessionStart"][:-1] == [theirs] * has_files
    assert changes(codex.program, "install") == [] and saved() == installed
    assert len(changes(PROGRAM, "uninstall")) == 2
    assert saved() == before and not (codex.settings / "context-lsp").exists()


def test_the_users_own_server_of_that_name_stays(codex):
    codex.run("codex", "mcp", "add", "context-lsp", "--", "context-lsp", "mcp")
    before = (codex.settings / "config.toml").read_bytes()
    for verb in ("install", "uninstall"):
        assert "stays" in codex.run(PROGRAM, verb, "codex").stdout
        assert (codex.settings / "config.toml").read_bytes() == before
