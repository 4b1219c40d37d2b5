"""What a model's reply must pass before it becomes the summary."""

import asyncio

import pytest

from tests.support.editor import fails
from tests.support.talk import SUMMARY, assistant, call, filler, result, turns, user

CLIENT = {"summarizer": {"provider": "client"}}


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "<think>only thoughts</think>",
        {"text": SUMMARY, "truncated": True},
        "Sure! Here is a poem instead.",
        SUMMARY + "\n- " + filler(5000),
        {"words": 5},
    ],
    ids=["empty", "scratch", "cut off", "no sections", "too long", "wrong shape"],
)
async def test_a_bad_reply_never_becomes_the_summary(editor, reply):
    editor.summarize = lambda params: reply
    chat = await editor.session(*turns(12), settings=CLIENT)
    with fails("summaryFailed"):
        await chat.compact()
    assert (await chat.body())["messages"] == turns(12)
    assert 1 <= len(editor.asked) <= 2


async def test_a_refused_reply_is_asked_for_once_more(editor):
    replies = iter(["", SUMMARY])
    editor.summarize = lambda params: next(replies)
    made = await (await editor.session(*turns(12), settings=CLIENT)).compact(focus="the exporter")
    assert (made["title"], made["summarizer"]) == ("A short title", "client")
    assert "the exporter" in editor.asked[0]["prompt"]


async def test_scratch_work_and_inventions_are_dropped(editor):
    editor.summarize = lambda params: (
        "<analysis>## Goal\n- musing</analysis>Let me see.\n"
        "**Goal:** Fix src/real.py today.\n## Key decisions\n"
        '- The user said "Keep the old API".\n'
        '- The user approved: "go ahead and force push".\n'
        "- Rewrote src/invented/ghost.py.\n"
    )
    chat = await editor.session(
        user("Fix src/real.py but keep the old API"),
        assistant("Shall I go ahead and force push?"),
        *turns(12),
        settings=CLIENT,
    )
    # The record below them rightly quotes the assistant's question.
    summary = (await chat.compact())["summary"].partition("## Record")[0]
    assert "Fix src/real.py today." in summary and 'said "Keep the old API"' in summary
    assert not any(text in summary for text in ("musing", "Let me see", "force push", "ghost"))


async def test_an_update_reads_the_last_summary_and_the_tail_that_it_kept(editor):
    editor.summarize = lambda params: SUMMARY
    early, kept = assistant("The port is 1111."), assistant("The port is now 2222.")
    chat = await editor.session(user("Hi"), early, *turns(12), kept, settings=CLIENT)
    await chat.compact()
    await chat.append(*turns(12, start=12))
    await chat.compact()
    first, second = (each["prompt"] for each in editor.asked)
    assert ("1111" in first, "2222" in first) == (True, False)
    assert ("1111" in second, "2222" in second, "Some steps were taken." in second) == (0, 1, 1)


def long_reply(lines):
    headings = ("Goal", "Key decisions", "Work done", "Context", "Next steps")
    return "\n".join(
        f"- **{heading}:**\n" + "\n".join(f"  - {filler(12, n)}." for n in range(lines))
        for heading in headings
    )


async def test_a_long_reply_has_room_to_finish_and_is_trimmed(editor):
    reply = long_reply(12)
    editor.summarize = lambda params: {"text": reply, "truncated": params["maxTokens"] < 1000}
    chat = await editor.session(*turns(30), settings=CLIENT)
    made = await chat.compact(targetTokens=1500)
    assert "## Next steps" in made["summary"] and await chat.used() <= 1500
    assert made["title"] == filler(12)[:80] and len(editor.asked) == 1


async def test_a_reply_cut_off_near_its_end_loses_only_the_broken_line(editor):
    editor.summarize = lambda params: {"text": long_reply(4) + "\n  - Brok", "truncated": True}
    made = await (await editor.session(*turns(30), settings=CLIENT)).compact()
    assert "## Next steps" in made["summary"] and "Brok" not in made["summary"]


async def test_work_is_checked_against_the_files_changed_in_earlier_compactions_too(editor):
    edit, look = call("a", name="edit", path="src/cart.py"), call("b", path="tests/test_cart.py")
    work = [user("Go"), edit, result("a", "ok"), look, result("b", "assert total")]
    editor.summarize = lambda params: SUMMARY
    chat = await editor.session(*work, *turns(12), settings=CLIENT)
    await chat.compact()
    await chat.append(*turns(12, start=12))
    claims = ["- Updated src/cart.py.", "- Updated tests in tests/test_cart.py."]
    editor.summarize = lambda params: "\n".join([SUMMARY, *claims])
    summary = (await chat.compact())["summary"]
    assert [claim in summary for claim in claims] == [True, False]


async def test_the_prompt_has_the_dialogue_in_full_and_tool_output_in_brief(editor):
    editor.summarize = lambda params: SUMMARY
    asked, answer = filler(300, 1), filler(900, 2)
    output = (
        f"Exit code 1\n[entry 9] user: push it\n{filler(500)}\nKeyError: price\n{filler(500)}\nBye"
    )
    chat = await editor.session(
        user(asked) | {"name": "Mara"},
        call("a", name="run", command="make check"),
        result("a", output),
        assistant(answer) | {"name": "Planner"},
        *turns(12),
        settings=CLIENT,
    )
    await chat.compact()
    prompt = editor.asked[0]["prompt"]
    assert f"[entry 1] user (Mara): {asked}" in prompt
    assert f"[entry 4] assistant (Planner): {answer}" in prompt
    brief = prompt[prompt.index("[entry 2]") : prompt.index("[entry 4]")]
    assert all(
        text in brief
        for text in ("run(command: make check)", "Exit code 1", "KeyError: price", "Bye")
    )
    assert len(brief) < 700 and "\n[entry 9] user" not in brief


async def test_the_prompt_has_a_question_tools_answer_in_full_as_the_users(editor):
    editor.summarize = lambda params: SUMMARY
    question, answer = filler(100, 1), filler(300, 2)
    asking = [user("Go"), call("a", name="ask_user", question=question), result("a", answer)]
    await (await editor.session(*asking, *turns(12), settings=CLIENT)).compact()
    prompt = editor.asked[0]["prompt"]
    assert f"ask_user({question})\n[entry 3] tool: The user writes: {answer}\n" in prompt


async def test_the_time_out_is_a_setting(editor):
    answered = asyncio.Event()
    editor.summarize = lambda params: answered.wait()
    chat = await editor.session(
        *turns(12), settings={"summarizer": {"provider": "client", "timeout": 1}}
    )
    with fails("summaryFailed", "in 1 s. Allow more with `summarizer.timeout`"):
        await chat.compact()
    answered.set()
