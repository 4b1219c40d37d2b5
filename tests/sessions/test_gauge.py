import base64
import struct

import pytest

from context_lsp.counting.vocabulary import O200K
from tests.support.editor import fails
from tests.support.talk import assistant, filler, spell_reply, spell_results, tool, turns, user


def png(width, height, padding=0):
    header = (
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + b"\x08\x02\0\0\0"
    )
    return base64.b64encode(header + bytes(4 + padding)).decode()


def with_image(format, data):
    if format == "anthropic":
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return {"messages": [user([{"type": "image", "source": source}])]}
    if format == "gemini":
        part = {"inlineData": {"mimeType": "image/png", "data": data}}
        return {"contents": [{"role": "user", "parts": [part]}]}
    block = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return {"messages": [user([block])]}


async def test_plain_text_is_counted_as_openai_counts_it(editor):
    messages = [{"role": "system", "content": "Be brief."}, user("Hello <|endoftext|> there")]
    gauge = await editor.call("measure", model="gpt-4o", body={"messages": messages})
    assert gauge["used"] == 3 + sum(4 + O200K.count(message["content"]) for message in messages)
    assert (gauge["basis"], gauge["window"]) == ("counted", 128_000)


async def test_each_part_has_its_category(editor):
    chat = await editor.session(
        user("Hello"),
        systemPrompt=filler(100),
        instructions=[{"name": "AGENTS.md", "text": filler(200)}],
        tools=[tool("read", filler(300))],
        mcpTools={"files": [{"name": "ls", "description": filler(400), "inputSchema": {}}]},
    )
    gauge = await chat("breakdown", detail=True)
    assert [size // 100 for size in list(gauge["categories"].values())[:5]] == [1, 2, 3, 4, 0]
    assert sum(gauge["categories"].values()) == gauge["window"]
    assert [item["label"] for item in gauge["items"][:3]] == ["files: ls", "read", "AGENTS.md"]
    afresh = await editor.call("measure", model="gpt-4o", body=await chat.body())
    assert afresh["used"] == gauge["used"]


async def test_a_body_is_split_into_categories(editor):
    schema = {"type": "object", "properties": {"a": {"description": filler(50)}}}
    body = {
        "messages": [user("Hi")],
        "tools": [tool("mcp__git__log", filler(1000))],
        "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
    }
    parts = (await editor.call("measure", model="gpt-4o", body=body))["categories"]
    assert (parts["mcpTools"] > 1000, parts["systemPrompt"] > 50, parts["systemTools"]) == (1, 1, 0)


async def test_a_draft_counts_as_it_will_once_sent(editor):
    chat = await editor.session()
    drafted = await chat("breakdown", draft="Not sent yet")
    assert await chat.used() == 0
    assert (await chat.append(user("Not sent yet")))["breakdown"]["used"] == drafted["used"]
    assert editor.changes[-1]["breakdown"]["revision"] > drafted["revision"]


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-4o-2024-08-06", 128_000),
        ("openai/gpt-4o", 128_000),
        ("gpt-5", 272_000),
        ("anthropic/claude-haiku-4.5", 200_000),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("claude-sonnet-4-5[1m]", 1_000_000),
        ("models/gemini-2.5-flash", 1_048_576),
    ],
)
async def test_any_spelling_of_a_model_finds_its_window(editor, model, window):
    assert (await editor.call("measure", model=model))["window"] == window


@pytest.mark.parametrize("model", ["no-such-model", "llama3.2:3b"])
async def test_an_unknown_or_local_model_needs_a_window(editor, model):
    with fails("unknownModel", "`window`"):
        await editor.call("create", model=model)


@pytest.mark.parametrize(
    ("format", "model", "usage"),
    [
        ("anthropic", "claude-haiku-4-5", {"input_tokens": 3, "cache_read_input_tokens": 99_997}),
        (
            "openai-chat",
            "gpt-4o",
            {"prompt_tokens": 100_000, "prompt_tokens_details": {"cached_tokens": 90_000}},
        ),
        (
            "openai-responses",
            "gpt-5",
            {"input_tokens": 100_000, "input_tokens_details": {"cached_tokens": 90_000}},
        ),
    ],
)
async def test_cached_tokens_count_once(editor, format, model, usage):
    chat = await editor.session(user("Hi"), model=model, format=format)
    await chat.body()
    gauge = (await chat.append(assistant("Hello"), usage=usage))["breakdown"]
    assert 100_000 < gauge["used"] < 100_010
    assert gauge["basis"] == "reported"


async def test_impossible_usage_is_ignored(editor):
    chat = await editor.session(user("Hi"))
    gauge = (await chat.append(assistant("Hello"), usage={"prompt_tokens": 10**7}))["breakdown"]
    assert (gauge["used"] < 20, gauge["basis"]) == (True, "counted")


def theirs(body):
    """Another tokenizer, behind a chat template."""
    return 60 + sum(int(1.4 * O200K.count(each["content"])) + 6 for each in body["messages"])


async def test_usage_calibrates_another_tokenizer_across_a_compaction(editor):
    chat = await editor.session(model="local-model", window=100_000)
    for number in range(20):
        await chat.append(user(filler(20, number)))
        usage = {"prompt_tokens": theirs(await chat.body())}
        await chat.append(assistant(filler(400, number)), usage=usage)
    before = await chat.used()
    assert before == pytest.approx(theirs(await chat.body()), rel=0.01)
    gauge = (await chat("compact"))["breakdown"]
    assert gauge["used"] < before / 2
    assert gauge["used"] == pytest.approx(theirs(await chat.body()), rel=0.04)
    assert gauge["basis"] == "estimated"
    assert (await chat("undo"))["breakdown"]["used"] == before


async def test_usage_of_a_body_from_before_a_compaction_does_not_undo_the_gauge(editor):
    chat = await editor.session(*turns(30), user("Go on"))
    prepared = await chat("prepare")
    after = (await chat.compact())["tokensAfter"]
    usage = {"prompt_tokens": prepared["breakdown"]["used"]}
    await chat.append(assistant("ok"), usage=usage, prepareId=prepared["prepareId"])
    assert await chat.used() == after + 5


@pytest.mark.parametrize(
    ("format", "model", "size", "tokens"),
    [
        ("openai-chat", "gpt-4o", (1024, 1024), 765),
        ("openai-chat", "gpt-4o", (2048, 4096), 1105),
        ("openai-chat", "gpt-4.1-mini", (1024, 1024), 1659),
        ("anthropic", "claude-haiku-4-5", (1000, 750), 1000),
        ("anthropic", "claude-opus-4-7", (1400, 700), 1250),
        ("gemini", "gemini-3-flash-preview", (640, 480), 1120),
    ],
)
async def test_an_image_counts_by_its_dimensions(editor, format, model, size, tokens):
    body = with_image(format, png(*size, padding=200_000))
    gauge = await editor.call("measure", model=model, format=format, body=body)
    assert 0 <= gauge["used"] - tokens < 12


async def test_bytes_are_watched_too(editor):
    body = with_image("gemini", png(10, 10, padding=13_000_000))
    gauge = await editor.call("measure", model="gemini-2.5-flash", format="gemini", body=body)
    assert [warning["code"] for warning in gauge["warnings"]] == ["nearByteLimit"]


async def test_thinking_that_only_its_signature_holds_is_counted(editor):
    async def used_with(signature):
        reply = spell_reply("anthropic", "Reading.", ["a"], thinks=True)
        reply[0]["content"][0] |= {"thinking": "", "signature": signature}
        history = [user("Go"), *reply, *spell_results("anthropic", ["a"], "Done")]
        chat = await editor.session(*history, model="claude-opus-4-5", format="anthropic")
        return (await chat("prepare"))["breakdown"]["used"]

    assert await used_with("A" * 100_290) - await used_with("A" * 290) == 19_000


async def test_a_count_that_does_not_grow_with_the_request_is_ignored(editor):
    chat = await editor.session(model="llama3.2", format="ollama", window=100_000)
    for _ in range(6):
        await chat.append(user(filler(2000)))
        await chat.body()
        await chat.append(assistant("Yes"), usage={"prompt_eval_count": 2020})
    assert await chat.used() > 9000
