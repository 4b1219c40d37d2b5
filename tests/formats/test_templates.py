"""A compacted conversation renders in a chat template that demands alternating roles."""

from contextlib import closing

import pytest
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from tests.support.local import Local
from tests.support.talk import assistant, call, filler, result, steps, turns, user

# As Mistral's, which is Gemma's with tools: calls and results are not turns.
TEMPLATE = """
{%- set state = namespace(speaker="user") -%}
{%- for message in messages -%}
  {%- if message.role == "system" -%}
    {%- if not loop.first %}{{ refuse("A system message must come first") }}{% endif -%}
  {%- elif message.role == "tool" or message.tool_calls -%}
    {%- if state.speaker == "user" %}{{ refuse("A call must answer the user") }}{% endif -%}
  {%- elif message.role != state.speaker -%}
    {{ refuse("Roles must alternate") }}
  {%- else -%}
    {%- set state.speaker = "assistant" if state.speaker == "user" else "user" -%}
  {%- endif -%}
  <{{ message.role }}>{{ message.content or "" }}
{%- endfor -%}
"""
CHAIN = {"maxBpBytes": 900, "lastSecBytes": 3000, "maxQaSections": 3}


def refuse(reason):
    raise TemplateError(reason)


def prompt(messages):
    return SandboxedEnvironment().from_string(TEMPLATE).render(messages=messages, refuse=refuse)


def test_the_template_does_refuse():
    for messages in ([user("A"), user("B")], [user("A"), call("c"), result("c", "1"), user("B")]):
        with pytest.raises(TemplateError):
            prompt(messages)


@pytest.mark.parametrize("strategy", ["window", "chain"])
@pytest.mark.parametrize(
    ("model", "format", "role"),
    [
        ("gemma3:4b", "ollama", "user"),
        ("mistral-small", "openai-chat", "system"),
        ("my-local-model", "openai-chat", "user"),
        ("gpt-3.5-turbo", "openai-chat", "user"),
        ("claude-distill-12b", "openai-chat", "user"),
        ("gpt-4o", "ollama", "user"),
    ],
)
def test_every_request_of_a_long_conversation_renders(model, format, role, strategy):
    settings = {"strategy": strategy, "summaryRole": role, "chain": CHAIN}
    setup = {"model": model, "format": format, "window": 4000, "systemPrompt": "Be brief."}
    with closing(Local()) as server:
        session = server("create", **setup, settings=settings)["sessionId"]
        for number in range(6):
            work = steps(1 + 4 * (number % 3), 300, start=20 * number)
            pieces = [[user(f"Task {number}")], *zip(work[::2], work[1::2], strict=True)]
            for piece in pieces:
                server("append", sessionId=session, messages=list(piece))
                prepared = server("prepare", sessionId=session)
                assert f"Task {number}" in prompt(prepared["body"]["messages"])
            server("append", sessionId=session, messages=[assistant(filler(150, number))])
        assert prepared["breakdown"]["checkpoints"] > 1


@pytest.mark.parametrize("strategy", ["window", "chain"])
async def test_a_synced_history_renders_though_its_summary_was_to_be_system_text(editor, strategy):
    settings = {"strategy": strategy, "summaryRole": "system", "chain": CHAIN}
    messages = [user(f"Start the {strategy}"), *steps(14, 300)]
    synced = await editor.call(
        "sync", model="gemma-3", window=4000, settings=settings, body={"messages": messages}
    )
    assert synced["changed"] and strategy in prompt(synced["body"]["messages"])


async def test_for_a_strict_model_the_clients_own_history_is_mended_too(editor):
    messages = [assistant("Hello."), assistant("Ask."), *turns(1), user("A"), call("c"), user("B")]
    body = {"messages": [{"role": "system", "content": "One."}, *messages]}
    chat = await editor.session(model="devstral", window=9000, systemPrompt="Two.", body=body)
    sent = (await chat.body())["messages"]
    assert prompt(sent).startswith("<system>One.\n\nTwo.<user>")
    assert [message for message in sent if message in messages] == messages
