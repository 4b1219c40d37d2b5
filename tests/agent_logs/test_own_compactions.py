import pytest

from context_lsp.analysis.words import SUMMARY_OPENING
from tests.support.logs import claude_reply, claude_user, lines


@pytest.mark.parametrize("sizes", [{}, {"preTokens": 9000, "postTokens": 700}])
async def test_sizes_that_the_log_lacks_are_marked_as_estimates(editor, tmp_path, sizes):
    boundary = {"type": "system", "subtype": "compact_boundary", "compactMetadata": sizes}
    log = tmp_path / "log.jsonl"
    log.write_bytes(lines(claude_user("a", "Go"), claude_reply("b", "Done", 9000), boundary))
    session = (await editor.call("import", path=str(log)))["sessionId"]
    [made] = (await editor.call("checkpoints", sessionId=session))["checkpoints"]
    assert (made["byAgent"], made.get("estimated", False)) == (True, not sizes)


@pytest.mark.parametrize(
    ("opening", "title", "is_searched"),
    [
        ("Summary:", "Compacted by claude-code", True),
        (SUMMARY_OPENING, "Compacted by context-lsp in claude-code", False),
    ],
)
async def test_the_plugin_s_record_is_told_from_the_agent_s_summary(
    editor, tmp_path, opening, title, is_searched
):
    boundary = {"type": "system", "subtype": "compact_boundary", "compactMetadata": {}}
    summary = claude_user("c", f"{opening} zebra, as quoted") | {"isCompactSummary": True}
    log = tmp_path / "log.jsonl"
    asked, reply = claude_user("a", "Feed the zebra"), claude_reply("b", "Done", 9000)
    log.write_bytes(lines(asked, reply, boundary, summary))
    session = (await editor.call("import", path=str(log)))["sessionId"]
    [made] = (await editor.call("checkpoints", sessionId=session))["checkpoints"]
    found = str(await editor.call("recall", sessionId=session, query="zebra"))
    assert made["title"] == title and "Feed the zebra" in found
    assert ("as quoted" in found) == is_searched
