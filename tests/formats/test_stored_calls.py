"""An output that answers a stored call outlives a compaction, however it came and goes."""

import json

from tests.formats.test_after_compaction import RESPONSES, answered, output
from tests.support.talk import turns, user
from tests.support.terminal import run


async def test_one_that_was_appended(editor):
    chat = await editor.session(**RESPONSES, body={"previous_response_id": "r", "input": []})
    for messages in ([output("a")], [output("b"), *turns(12)], [output("stray"), *turns(6)]):
        await chat("append", messages=messages)
    await chat("compact", targetTokens=900)
    assert answered((await chat("prepare"))["body"]) == ["a", "b"]


def test_the_command_writes_it_and_a_compacted_cache_mark(tmp_path):
    marked = user([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}])
    bodies = {
        "call_id": {"model": "gpt-5.5", "conversation": "c", "input": [output("a"), *turns(12)]},
        "cache_control": {"model": "claude-opus-5-5", "system": "S", "messages": [marked]},
    }
    bodies["cache_control"]["messages"] += turns(12)
    given, written = tmp_path / "given.json", tmp_path / "written.json"
    for key, body in bodies.items():
        given.write_text(json.dumps(body))
        run("compact", given, "--target", 900, "--output", written)
        assert written.read_text().count(f'"{key}"') == 1
        assert written.stat().st_size < given.stat().st_size / 2
