"""Each setting of the chain strategy, at its boundary."""

import asyncio

import pytest

from context_lsp.compaction.chain.limits import ChainLimits, chain_limits
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import ChainSettings
from tests.support.editor import fails
from tests.support.talk import assistant, call, filler, result, text_in, user


def pair(number, size):
    """Of exactly `size` bytes: two ids of 3, a name of 4 and arguments of 2 come with the text."""
    return [call(f"c{number:02}"), result(f"c{number:02}", filler(size, number)[: size - 12])]


def section(number, *sizes):
    """Its user message has 10 bytes."""
    pairs = (pair(number * 10 + index, size) for index, size in enumerate(sizes))
    return [user(f"Question {number}"), *(message for each in pairs for message in each)]


async def chained(editor, messages, setup=None, **chain):
    editor.summarize = editor.summarize or (lambda params: "Short.")
    settings = {"strategy": "chain", "chain": chain, "summarizer": {"provider": "client"}}
    return await editor.session(*messages, settings=settings, **(setup or {}))


async def summarized(editor, messages, setup=None, **chain):
    chat = await chained(editor, messages, setup, **chain)
    await chat.body()
    made = (await chat("checkpoints"))["checkpoints"]
    return [(edit["firstId"], edit["lastId"]) for each in made for edit in each["edits"]]


THREE = [*section(0, 500), *section(1, 500), *section(2, 500)]


@pytest.mark.parametrize(("keep", "spans"), [(1, [(2, 3), (5, 6)]), (2, [(2, 3)]), (3, [])])
async def test_keep_qa_sections(editor, keep, spans):
    assert await summarized(editor, THREE, keepQaSections=keep) == spans


@pytest.mark.parametrize(("limit", "spans"), [(900, []), (899, [(4, 5)])])
async def test_max_bp_bytes_spares_the_final_pair(editor, limit, spans):
    assert await summarized(editor, section(0, 300, 900, 2000), maxBpBytes=limit) == spans


@pytest.mark.parametrize(("limit", "spans"), [(2010, []), (2009, [(2, 5)])])
async def test_last_sec_bytes_keeps_three_quarters(editor, limit, spans):
    assert await summarized(editor, section(0, *[500] * 4), lastSecBytes=limit) == spans


async def test_the_system_prompt_counts_in_the_first_section(editor):
    setup = {"systemPrompt": "x"}
    assert await summarized(editor, section(0, *[500] * 4), setup, lastSecBytes=2010) == [(2, 5)]


@pytest.mark.parametrize(("preserve", "spans"), [(False, []), (True, [(2, 5)])])
async def test_preserve_last(editor, preserve, spans):
    limits = {"maxBpBytes": 100, "lastSecBytes": 100, "preserveLast": preserve}
    assert await summarized(editor, section(0, 500, 500, 500), **limits) == spans


FIVE = [message for number in range(5) for message in section(number, 1000)]
CONDENSED = [(2, 3), (5, 6), (8, 9), (11, 12)]


@pytest.mark.parametrize(
    ("settings", "spans"),
    [
        ({"maxQaSections": 5}, CONDENSED),
        # Merging a single section would not shrink it.
        ({"maxQaSections": 4}, CONDENSED),
        ({"maxQaSections": 3}, [(1, 6), *CONDENSED[2:]]),
        ({"maxQaSections": 3, "useQa": False}, CONDENSED),
        # After the first pass: four user messages with their summaries, and the last section.
        ({"maxQaBytes": 40 + 126 + 1010}, CONDENSED),
        ({"maxQaBytes": 40 + 126 + 1009}, [(1, 12)]),
    ],
)
async def test_merging_old_sections(editor, settings, spans):
    assert await summarized(editor, FIVE, **settings) == spans


@pytest.mark.parametrize("summarizes_them", [False, True])
async def test_sum_msg_human_in_qa(editor, summarizes_them):
    chat = await chained(editor, [], maxQaSections=1, sumMsgHumanInQa=summarizes_them)
    for number in range(6):
        await chat.append(*section(number, 1000))
        first = (await chat.body())["messages"][0]["content"]
    joined = "\n\n".join(f"Question {number}" for number in range(5))
    assert first.startswith(joined) != summarizes_them


async def test_the_assistant_profile_has_its_own_defaults_and_fixed_switches(editor):
    assert await summarized(editor, FIVE, profile="assistant") == CONDENSED[:2]
    settings = ChainSettings(profile="assistant", use_qa=False, sum_msg_human_in_qa=True)
    assert chain_limits(settings, {}) == ChainLimits(3, True, 76800, 16384, 7, 76800, True, False)


def test_pentagis_variables_carry_over_under_the_settings():
    values = {
        "KEEP_QA_SECTIONS": "2",
        "PRESERVE_LAST": "false",
        "LAST_SEC_BYTES": "3",
        "MAX_BP_BYTES": "4",
        "MAX_QA_SECTIONS": "5",
        "MAX_QA_BYTES": " 6\r",
        "USE_QA": "0",
        "SUM_MSG_HUMAN_IN_QA": "TRUE",
    }
    environment = {f"SUMMARIZER_{name}": value for name, value in values.items()}
    environment["ASSISTANT_SUMMARIZER_MAX_BP_BYTES"] = "7"
    assert chain_limits(None, environment) == ChainLimits(2, False, 3, 4, 5, 6, False, True)
    assert chain_limits(ChainSettings(max_bp_bytes=9), environment).max_bp_bytes == 9
    assistant_limits = chain_limits(ChainSettings(profile="assistant"), environment)
    assert (assistant_limits.max_bp_bytes, assistant_limits.keep_qa_sections) == (7, 3)


async def test_a_bad_value_is_named(editor):
    with pytest.raises(InvalidParamsError, match="SUMMARIZER_MAX_QA_BYTES"):
        chain_limits(None, {"SUMMARIZER_MAX_QA_BYTES": "64KB"})
    with fails(-32602, "settings.chain.lastSecBytes"):
        await chained(editor, [], lastSecBytes=0)


async def test_summaries_run_in_parallel_within_a_bound_and_once(editor):
    running, most = set(), []

    async def summarize(params):
        running.add(params["prompt"])
        most.append(len(running))
        while len(editor.asked) < 4:
            await asyncio.sleep(0.01)
        running.remove(params["prompt"])
        return "Short."

    editor.summarize = summarize
    chat = await chained(editor, [m for number in range(9) for m in section(number, 500)])
    assert await chat.body() == await chat.body()
    assert (max(most), len(editor.asked)) == (4, 8)


async def test_a_summary_that_would_not_shrink_is_skipped_and_not_asked_for_again(editor):
    editor.summarize = lambda params: filler(400)
    chat = await chained(editor, THREE)
    assert (await chat.body())["messages"] == (await chat.body())["messages"] == THREE
    assert len(editor.asked) == 2


async def test_a_failed_summary_loses_nothing_and_pins_undo_and_fork_work(editor):
    editor.summarize = lambda params: 1 / 0
    chat = await chained(editor, [*section(0, 900, 300), *section(1, 500)])
    await chat("pin", id=5, pinned=True)
    body = await chat.body()
    assert pair(1, 300)[1]["content"] in text_in(body)
    assert (await chat("recall", id=3))["text"] == pair(0, 900)[1]["content"] not in text_in(body)
    assert await (await chat.fork()).body() == body
    assert (await chat("undo"))["checkpoint"]["summarizer"] == "builtin"
    assert len((await chat.body())["messages"]) == 8


async def test_a_chain_that_does_not_fit_the_window_is_compacted(editor):
    messages = [m for n in range(8) for m in (user(f"Rule {n}"), assistant(filler(900, n)))]
    settings = {"strategy": "chain", "chain": {"keepQaSections": 8}}
    chat = await editor.session(*messages, window=4000, settings=settings)
    assert "Rule 0" in text_in(await chat.body())
