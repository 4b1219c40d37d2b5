"""Compaction that nobody asks for: in the background, at the wall, and after a refusal."""

import asyncio
import json

import pytest

from tests.support.editor import fails, held, until
from tests.support.rules import extends
from tests.support.talk import SUMMARY, assistant, filler, steps, text_in, tool, turns, user

CLIENT = {"summarizer": {"provider": "client"}}
RULE = "Show me the plan first, and never touch the vendor folder."


async def test_nothing_below_the_wall_waits_for_the_summarizer(editor):
    release = held(editor)
    chat = await editor.session(*turns(75), window=20_000, settings=CLIENT)
    assert (await chat.append(*turns(3, start=75)))["breakdown"]["state"] == "compacting"
    await until(lambda: editor.asked)

    await chat.append(user("Sent meanwhile"))
    assert len((await chat.body())["messages"]) == 157
    assert (await chat("breakdown"))["state"] == "compacting"

    await chat.append(assistant(filler(1500)), user("Over the wall"))
    waiting = asyncio.ensure_future(chat.body())
    assert (await chat("breakdown"))["state"] == "blocked"
    assert not waiting.done()
    release.set()
    kept = [message["content"] for message in (await waiting)["messages"][-3:]]
    assert kept == ["Sent meanwhile", filler(1500), "Over the wall"]
    assert [(n["status"], n["trigger"]) for n in chat.news()] == [
        ("inProgress", "threshold"),
        ("completed", "threshold"),
    ]


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("strategy", ["window", "chain"])
async def test_skipping_a_summary_lets_the_request_that_waits_go(editor, strategy, at_once):
    held(editor)
    chat = await editor.session(*turns(90), window=20_000, settings=CLIENT | {"strategy": strategy})
    waiting = asyncio.ensure_future(chat.body())
    await (asyncio.sleep(0) if at_once else until(lambda: editor.asked))
    await chat("skipSummary")
    assert len((await waiting)["messages"]) < 100
    done = next(each for each in chat.news() if each["status"] == "completed")
    assert done["checkpoint"]["summarizer"] == "builtin"
    assert done["error"] == "The summary was stopped."
    assert await chat("skipSummary") is None


async def test_a_compaction_that_a_change_overtook_does_not_land(editor):
    release = held(editor)
    chat = await editor.session(*turns(80), window=20_000, settings=CLIENT)
    await until(lambda: editor.asked)
    await chat("rewind", toId=4)
    release.set()
    await until(lambda: len(chat.news()) == 2)
    assert chat.news()[1]["status"] == "cancelled"
    assert (await chat.body())["messages"] == turns(2)


async def test_with_auto_compact_off_the_wall_is_an_error(editor):
    chat = await editor.session(*turns(50), window=10_000, settings={"autoCompact": False})
    with fails("contextFull", "autoCompact"):
        await chat("prepare")
    assert chat.news() == []


async def test_after_an_undo_compaction_waits_until_it_is_needed(editor):
    chat = await editor.session(*turns(77), window=20_000)
    await chat.idle()
    await chat("undo")
    await chat.append(user("One more"))
    assert len((await chat.body())["messages"]) == 155
    await chat.append(assistant(filler(2000)), user("And another"))
    assert len((await chat.body())["messages"]) < 20


async def test_a_message_of_half_the_window_stays_whole(editor):
    paste = filler(10_000, 99)
    chat = await editor.session(user(RULE), *turns(57), user(paste), window=20_000)
    body = await chat.body()
    assert body["messages"][-1] == user(paste)
    assert RULE in text_in(body)


async def test_one_long_loop_is_cut_inside_the_turn(editor):
    chat = await editor.session(user(RULE), window=16_000)
    for number in range(200):
        step = steps(1, 400, number)
        await chat.append(*step)
        messages = (await chat.body())["messages"]
        assert user(RULE) in messages
        assert messages[-2:] == step
    assert any(each["summary"] for each in (await chat("checkpoints"))["checkpoints"])


async def test_a_switch_to_a_small_model_reads_everything_in_passes(editor):
    editor.summarize = lambda params: SUMMARY
    history = [m for n in range(300) for m in (user("Next"), assistant(f"<{n}> {filler(2000, n)}"))]
    chat = await editor.session(*history, model="gpt-4.1", settings=CLIENT)
    assert await chat.used() > 600_000
    await chat("update", model="gpt-4o-mini", window=32_000)
    read = text_in(await chat.body()) + "".join(each["prompt"] for each in editor.asked)
    assert [n for n in range(300) if f"<{n}>" not in read] == []
    assert {each["trigger"] for each in editor.asked} == {"modelSwitch"}
    for each in editor.asked[::5]:
        size = await editor.call(
            "measure", model="gpt-4o", body={"messages": [user(each["prompt"])]}
        )
        assert size["used"] + each["maxTokens"] <= 32_000


async def test_tools_that_alone_pass_the_threshold_give_a_warning_and_no_loop(editor):
    tools = [tool("small"), tool("enormous", filler(16_100))]
    chat = await editor.session(tools=tools, window=20_000)
    for message in turns(10, 20):
        await chat.append(message)
        await chat.body()
    [warning] = (await chat("breakdown"))["warnings"]
    assert (warning["code"], "enormous" in warning["message"]) == ("fixedTooLarge", True)
    assert chat.news() == []


async def test_a_summarizer_that_always_fails_is_left_alone(editor):
    editor.summarize = lambda params: 1 / 0
    chat = await editor.session(window=6000, settings=CLIENT)
    for number in range(30):
        await chat.append(*turns(1, 1500, number), user("More"))
        await chat.body()
    made = (await chat("checkpoints"))["checkpoints"]
    assert {checkpoint["summarizer"] for checkpoint in made} == {"builtin"}
    assert len(editor.asked) <= 3 < 7 <= len(made)
    assert {"summarizerFailed", "manyCompactions"} == set(await chat.warnings())


async def test_a_rule_survives_a_hundred_compactions_and_the_summary_stops_growing(editor):
    chat = await editor.session(*turns(4, 10), user(RULE), window=4000)
    earlier, count, number = await chat.body(), 0, 0
    while count < 100:
        number += 1
        asked = user(f"Now change handler_{number}_name in module{number}.py to use a table")
        await chat.append(
            asked, *steps(1, 300, number), assistant(f"Updated {filler(600, number)}.")
        )
        await chat.idle()
        body, before = await chat.body(), count
        count = (await chat("breakdown"))["checkpoints"]
        assert RULE in text_in(body)
        assert extends(body, earlier) or count > before
        earlier = body
    sizes = [len(each["summary"]) for each in (await chat("checkpoints"))["checkpoints"]]
    assert max(sizes[:25]) <= 1.05 * max(sizes[50:75])


async def test_a_refusal_teaches_the_real_limit(editor):
    chat = await editor.session(*turns(100), user("Go"), model="claude-haiku-4-5")
    first = await chat("prepare")
    said = f"prompt is too long: {first['breakdown']['used'] + 900} tokens > 16000 maximum"
    rejected = {"status": 400, "body": {"error": {"message": said}}}
    second = await chat("prepare", rejected=rejected)
    assert second["breakdown"]["window"] == 16_000
    assert second["breakdown"]["used"] + second["maxOutputTokens"] <= 16_000
    assert chat.news()[-1]["checkpoint"]["trigger"] == "overflow"


async def test_every_recorded_overflow_gives_a_smaller_body_and_no_other_error_does(editor, corpus):
    for error in json.loads((corpus / "providers" / "errors.json").read_text()):
        chat = await editor.session(*turns(60), user("Go"))
        first = await chat.body()
        second = await chat.body(rejected={"status": error["status"], "body": error["body"]})
        # There, the output that was asked for fills the window alone, and no compaction helps.
        is_cured = error["kind"] == "overflow" and "131072 in the output" not in str(error["body"])
        assert (len(text_in(second)) < len(text_in(first))) == is_cured, error
