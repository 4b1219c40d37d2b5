"""Real conversations, from `CONTEXT_LSP_CORPUS`."""

import json

import pytest

from benchmarks.needs import transcripts
from tests.support.editor import Chat, fails
from tests.support.rules import extends, violations
from tests.support.talk import text_in
from tests.support.terminal import run, run_json


async def test_each_is_compacted_within_its_target_and_counts_afresh(editor, corpus):
    for path in sorted((corpus / "transcripts").glob("*.json")):
        imported = await editor.call("import", path=str(path), window=32_000)
        chat, gauge = Chat(editor, imported["sessionId"]), imported["breakdown"]
        fixed = gauge["used"] - gauge["categories"]["messages"]
        after = (await chat.compact())["tokensAfter"]
        assert after <= fixed + (gauge["blockAt"] - fixed) * 0.3, path.name
        afresh = await editor.call(
            "measure", model=gauge["model"], window=1, body=await chat.body()
        )
        assert afresh["used"] == after == await chat.used(), path.name


def test_each_is_shown_and_compacted_by_command_line(corpus, tmp_path):
    for path in sorted((corpus / "transcripts").glob("*.json")):
        assert "Messages" in run("show", path).stdout
        output = tmp_path / path.name
        made = run_json("compact", path, "--target", 8000, "--output", output)
        assert violations("openai-chat", json.loads(output.read_text())) == []
        assert run_json("show", output)["used"] == made["breakdown"]["used"] <= 8000


@pytest.mark.parametrize(
    "settings",
    [{}, *({"strategy": "chain", "chain": {"profile": name}} for name in ("agent", "assistant"))],
    ids=["window", "agent", "assistant"],
)
async def test_each_replays_through_a_small_window(editor, corpus, settings):
    for name, body in transcripts(corpus / "transcripts"):
        setup = {"model": body["model"], "tools": body.get("tools"), "settings": settings}
        chat = await editor.session(**setup, window=32_000)
        earlier, landed = {"messages": []}, 0
        for message, following in zip(body["messages"], [*body["messages"][1:], {}], strict=True):
            await chat.append(message)
            prepared = await chat("prepare")
            sent, gauge = prepared["body"], prepared["breakdown"]
            assert violations("openai-chat", sent) == [], name
            assert gauge["used"] <= gauge["blockAt"], name
            # A body with a call still unanswered has a stand-in for its result.
            if following.get("role") != "tool":
                assert extends(sent, earlier) or gauge["checkpoints"] > landed, name
                earlier, landed = sent, gauge["checkpoints"]


async def test_an_agents_summary_outlasts_our_compaction_of_its_log(editor, corpus):
    log = corpus / "agent-logs" / "claude-code" / "compact-boundary.jsonl"
    chat = Chat(editor, (await editor.call("import", path=str(log)))["sessionId"])
    opening = text_in((await chat.body())["messages"][0]).split("Summary:")[-1].split()[:30]
    with fails("contextFull", "not history"):
        await chat.compact(targetTokens=8000)
    assert " ".join(opening) in " ".join((await chat.compact())["summary"].split())
