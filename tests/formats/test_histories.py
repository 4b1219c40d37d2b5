"""No history, however broken, gives a body that breaks a rule: in any format, or pair of them."""

from contextlib import closing
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lsp.protocol.errors import RequestFailedError
from tests.support.local import Local
from tests.support.rules import CHECKERS, violations
from tests.support.talk import filler, spell_reply, spell_results, spell_user, text_in, tool

MODELS = {
    "openai-chat": "gpt-4o",
    "openai-responses": "gpt-5",
    "anthropic": "claude-opus-4-6",
    "gemini": "gemini-3-flash-preview",
    "ollama": "llama3.2:3b",
}
OTHER_RULES = {"openai-chat": "mistral-small", "anthropic": "claude-opus-5-5", "ollama": "gemma3"}
texts = st.sampled_from(["", " ", "Yes.", filler(40), filler(300), filler(900)])
ids = st.lists(st.sampled_from(["a", "bb", "c.c", "dddd"]), max_size=3, unique=True)


@st.composite
def pieces(draw, format):
    kind = draw(st.sampled_from(["user", "step", "step", "reply", "results", "system"]))
    if kind == "user":
        return spell_user(format, draw(texts))
    if kind == "system":
        return [spell_user(format, "Take care.")[0] | {"role": "system"}]
    called = draw(ids)
    reply = spell_reply(format, draw(texts), called, draw(st.booleans()))
    groups = [[each] for each in called] if draw(st.booleans()) else [called]
    results = [
        message
        for group in draw(st.permutations(groups))
        for message in spell_results(format, group, draw(texts), draw(texts))
    ]
    return {"step": reply + results, "reply": reply, "results": results}[kind]


@pytest.mark.parametrize(("first", "second"), list(product(CHECKERS, repeat=2)))
@settings(max_examples=25)
@given(data=st.data())
def test_every_body_is_valid(first, second, data):
    chosen = {
        "strategy": data.draw(st.sampled_from(["window", "window", "chain"])),
        "summaryRole": data.draw(st.sampled_from(["user", "system"])),
        "keepTurns": data.draw(st.integers(0, 3)),
        "chain": {"maxBpBytes": 900, "lastSecBytes": 3000, "maxQaSections": 2},
    }
    models = MODELS | data.draw(st.sampled_from([{}, OTHER_RULES]))
    with closing(Local()) as server:
        session = server("create", model="gpt-4o", tools=[tool("read")], settings=chosen)[
            "sessionId"
        ]

        def check(format):
            prepared = server("prepare", sessionId=session)
            assert violations(format, prepared["body"], models[format]) == []
            assert "read" in text_in(prepared["body"]["tools"])
            return prepared

        for format in (first, second):
            server("update", sessionId=session, format=format, model=models[format], window=6000)
            sent = text_in(check(format)["body"])
            assert first == second or "SIGNED" not in sent
            for piece in data.draw(st.lists(pieces(format), min_size=2, max_size=9)):
                server("append", sessionId=session, messages=piece)
            gauge = check(format)["breakdown"]
            room = data.draw(st.integers(100, 3000))
            target = gauge["used"] - gauge["categories"]["messages"] + room
            try:
                server("compact", sessionId=session, targetTokens=target)
            except RequestFailedError as error:
                assert (error.reason, room < 800) == ("contextFull", True)
            else:
                assert check(format)["breakdown"]["used"] <= target


@pytest.mark.parametrize("format", CHECKERS)
def test_the_checkers_do_find_a_call_without_its_result(format):
    messages = [
        *spell_user(format, "Hi"),
        *spell_reply(format, "So.", ["a"]),
        *spell_user(format, "?"),
    ]
    body = dict.fromkeys(("messages", "input", "contents"), messages)
    assert violations(format, body | {"truncate": False, "options": {"num_ctx": 1}})
