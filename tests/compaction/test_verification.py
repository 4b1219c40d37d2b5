"""What a model's reply must pass before it becomes the summary."""

import pytest

from tests.support.editor import fails
from tests.support.talk import SUMMARY, assistant, filler, turns, user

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
    summary = (await chat.compact())["summary"]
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
