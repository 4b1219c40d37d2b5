import pytest

from tests.support.logs import claude_reply, claude_user, lines


@pytest.mark.parametrize("sizes", [{}, {"preTokens": 9000, "postTokens": 700}])
async def test_sizes_that_the_log_lacks_are_marked_as_estimates(editor, tmp_path, sizes):
    boundary = {"type": "system", "subtype": "compact_boundary", "compactMetadata": sizes}
    log = tmp_path / "log.jsonl"
    log.write_bytes(lines(claude_user("a", "Go"), claude_reply("b", "Done", 9000), boundary))
    session = (await editor.call("import", path=str(log)))["sessionId"]
    [made] = (await editor.call("checkpoints", sessionId=session))["checkpoints"]
    assert (made["byAgent"], made.get("estimated", False)) == (True, not sizes)
