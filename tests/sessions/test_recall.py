"""Large output, and reading originals back."""

import os
from pathlib import Path

import pytest

from benchmarks.stdio import Connection
from tests.support.talk import assistant, call, filler, result, text_in, turns, user

LARGE = "".join(f"line {number}: 数据 {filler(5, number)}\n" for number in range(4500))


async def read_whole(chat, entry_id):
    pages = [await chat("recall", id=entry_id)]
    while "nextOffset" in pages[-1]:
        pages.append(await chat("recall", id=entry_id, offset=pages[-1]["nextOffset"]))
    return "".join(page["text"] for page in pages)


async def test_a_large_result_goes_to_a_file_and_can_be_recalled(editor):
    chat = await editor.session(user("Run it"), call("x", name="mcp__db__dump"), result("x", LARGE))
    stub = (await chat.body())["messages"][-1]["content"]
    entry = (await chat("timeline"))["entries"][-1]
    assert len(LARGE.encode()) > 180_000 > 40 * len(stub)
    for expected in (entry["outputPath"], "entry 3", str(len(LARGE.encode())), "line 0:", "4499:"):
        assert expected in stub
    assert Path(entry["outputPath"]).read_text() == entry["message"]["content"] == LARGE
    assert await read_whole(chat, 3) == LARGE
    assert "line 2345:" in (await chat("recall", query="line 2345"))["text"]


@pytest.mark.parametrize(
    ("limit", "size", "state"),
    [(None, 20480, "active"), (None, 20481, "masked"), (0, 90_000, "active"), (900, 901, "masked")],
)
async def test_the_limit_is_in_bytes(editor, limit, size, state):
    text = "é" * (size // 2) + "." * (size % 2)
    chat = await editor.session(call("x"), result("x", text), settings={"largeOutputBytes": limit})
    assert (await chat("timeline"))["entries"][1]["state"] == state


def test_copilots_variable_moves_the_limit(home, monkeypatch):
    monkeypatch.setitem(os.environ, "COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES", "1000")
    with Connection(home) as server:
        body = {"messages": [call("x"), result("x", filler(400))]}
        session = server("create", model="gpt-4o", body=body)["sessionId"]
        assert "outputPath" in server("timeline", sessionId=session)["entries"][1]


async def test_a_result_too_large_for_a_small_window_is_offloaded(editor):
    chat = await editor.session(user("Go"), call("x"), result("x", filler(3000)), window=4096)
    assert await chat.used() < 1000


async def test_a_page_of_recall_is_never_offloaded_again(editor):
    chat = await editor.session(call("x"), result("x", LARGE), settings={"recallTool": True})
    assert (await chat.body())["tools"][0]["function"]["name"] == "context_recall"
    page = (await chat("recall", id=2, maxTokens=12_000))["text"] + "\n(more)"
    await chat.append(call("y", name="context_recall", id=2))
    await chat.append(result("y", page))
    assert (await chat.body())["messages"][-1]["content"] == page


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("src/billing/invoice_total.py", 1),
        ("invoice_total", 1),
        ("parseRetryAfter", 2),
        ("parseretryafter", 2),
        ("retry", 2),
        ("连接池", 3),
        ("為替", 4),
        ("why did the MIGRATIONS fail", 5),
        ('"migration" AND (NEAR* OR -x) col:^', 5),
    ],
)
async def test_search_finds_paths_names_and_any_script(editor, query, found):
    chat = await editor.session(
        user("Look at src/billing/invoice_total.py"),
        assistant("It calls parseRetryAfter twice."),
        user("数据库连接池已经满了"),
        assistant("今日の為替レートです"),
        user("The migration failed on Tuesday"),
        *turns(12),
    )
    await chat.compact()
    assert (await chat("recall", query=query))["ids"][0] == found


async def test_a_message_too_large_for_the_window_is_offloaded_too(editor):
    paste = "Start of the paste. " + "🙂é数" * 4000
    chat = await editor.session(*turns(3), user(paste), window=8000)
    sent = text_in(await chat.body())
    assert "Start of the paste." in sent
    assert "\ufffd" not in sent.encode().decode()
    assert await read_whole(chat, 7) == paste
