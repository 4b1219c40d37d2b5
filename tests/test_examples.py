import subprocess
import sys
from pathlib import Path

from tests.support.provider import reply_of
from tests.support.talk import filler, text_in
from tests.support.terminal import run_json

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_demo_conversation_compacts_and_keeps_its_rule():
    made = run_json("compact", EXAMPLES / "conversation.json")["checkpoint"]
    assert made["tokensAfter"] < made["tokensBefore"] / 2
    assert "Never change the public JSON field names" in made["summary"]


def test_the_chat_recovers_from_an_overflow_and_has_its_commands(provider):
    def answer(request):
        if request.path == "/v1/models":
            return {"data": [{"id": "small", "max_model_len": 50_000}]}
        if len(text_in(request.body).split()) > 2000:
            return 400, {
                "error": {"message": "This model's maximum context length is 2000 tokens."}
            }
        return reply_of("openai", filler(300))

    provider.answer = answer
    command = [sys.executable, EXAMPLES / "chat.py", "small", "--base-url", f"{provider.url}/v1"]
    typed = "Tell me more\n" * 12 + "/compact\n/context\n"
    printed = subprocess.run(
        command, input=typed, capture_output=True, text=True, check=True
    ).stdout
    assert printed.count(filler(300)) == 12
    assert "(compacted: " in printed and " of 2000 tokens" in printed


def test_the_manuals_sample_is_what_the_demo_gives():
    summary = run_json("compact", EXAMPLES / "conversation.json")["checkpoint"]["summary"]
    page = (EXAMPLES.parent / "docs" / "compaction.md").read_text("utf-8")
    sample = page.partition("## Before and after")[2].split("```")[1].splitlines()[1:]
    assert len(sample) > 10 and set(sample) <= set(summary.splitlines())
