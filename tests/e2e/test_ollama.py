"""A real model server. Its model is far too small to write a good summary, which tests the rest."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from huggingface_hub import hf_hub_download

from tests.support.rules import history
from tests.support.talk import filler, spell_reply, spell_results, spell_user, text_in, user

MODEL, WINDOW = "smol", 1536
RULE = "Always answer in one short sentence."
# By name, since a mirror of the hub may not list a repository's files.
FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
MODELFILE = '''FROM {folder}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}{{{{ range .ToolCalls }}}}{{{{ .Function.Name }}}}{{{{ end }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER temperature 0
'''


@pytest.fixture(scope="module")
def ollama(programs, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("ollama")
    weights = programs / "smollm2"
    for name in FILES:
        hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name, local_dir=weights)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {
        "HOME": str(scratch),
        "OLLAMA_HOST": address,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(WINDOW),
    }
    program, log = programs / "ollama" / "bin" / "ollama", scratch / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [program, "serve"], env=environment, stdout=output, stderr=output
        ) as server,
        httpx.Client(base_url=f"http://{address}", timeout=600, trust_env=False) as http,
    ):
        try:
            while "Listening on" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            (scratch / "Modelfile").write_text(MODELFILE.format(folder=weights))
            create = [program, "create", MODEL, "-f", scratch / "Modelfile"]
            subprocess.run(create, env=environment, check=True, capture_output=True)
            yield http
        finally:
            server.terminate()
    assert "truncating input" not in log.read_text()


def at(ollama):
    return {"provider": "ollama", "baseUrl": str(ollama.base_url)}


async def test_a_conversation_runs_to_three_times_the_window(editor, ollama):
    settings = {"summarizer": at(ollama) | {"model": MODEL}}
    setup = {"model": MODEL, "format": "ollama", "endpoint": at(ollama), "settings": settings}
    chat = await editor.session(user(RULE), **setup)
    assert (await chat("breakdown"))["window"] == WINDOW
    total, errors = 0, []
    while total < 3 * WINDOW:
        await chat.append(user(f"Note {total}: {filler(180, total)}. Did you get that?"))
        prepared = await chat("prepare")
        body = prepared["body"] | {"model": MODEL, "stream": False}
        body["options"]["num_predict"] = 24
        # With `truncate: false`, a prompt that does not fit is an error.
        reply = ollama.post("/api/chat", json=body).raise_for_status().json()
        counted = reply["prompt_eval_count"]
        errors.append(abs(prepared["breakdown"]["used"] - counted) / counted)
        assert RULE in text_in(body) and counted < WINDOW
        await chat.append(reply["message"], usage=reply, prepareId=prepared["prepareId"])
        total = sum(entry["tokens"] for entry in (await chat("timeline"))["entries"])
    made = (await chat("checkpoints"))["checkpoints"]
    print(f"{len(made)} compactions, by {[each['summarizer'] for each in made]}")
    print(
        f"The gauge was off by {errors[0]:.1%} at first, and then by {max(errors[1:]):.1%} at most"
    )
    assert len(made) >= 2 and max(errors[1:]) < 0.1


def test_the_server_does_refuse_what_does_not_fit(ollama):
    body = {"model": MODEL, "messages": [user(filler(2 * WINDOW))], "truncate": False}
    assert ollama.post("/api/chat", json=body | {"stream": False}).status_code == 400


@pytest.mark.parametrize(
    ("format", "route", "limit"),
    [
        ("ollama", "/api/chat", {}),
        ("openai-chat", "/v1/chat/completions", {"max_tokens": 4}),
        ("openai-responses", "/v1/responses", {"max_output_tokens": 4}),
        ("anthropic", "/v1/messages", {"max_tokens": 4}),
    ],
)
async def test_each_route_accepts_a_compacted_body(editor, ollama, format, route, limit):
    chat = await editor.session(model=MODEL, format=format, window=WINDOW, systemPrompt=RULE)
    for number in range(8):
        await chat.append(
            *spell_user(format, f"Read file {number}"),
            *spell_reply(format, "Reading.", [f"c{number}"]),
            *spell_results(format, [f"c{number}"], filler(100, number)),
        )
    assert await chat.compact(targetTokens=600)
    body = await chat.body() | {"model": MODEL, "stream": False} | limit
    body.get("options", {})["num_predict"] = 4
    assert len(history(body)) > 3
    response = ollama.post(route, json=body)
    assert response.status_code == 200, response.text


def test_the_example_chat_works_with_it(ollama):
    chat = Path(__file__).parents[2] / "examples" / "chat.py"
    options = ["--base-url", str(ollama.base_url.join("/v1")), "--max-output", "8"]
    printed = subprocess.check_output(
        [sys.executable, chat, MODEL, *options], input=b"Hi\n/context\n"
    )
    assert f"of {WINDOW} tokens".encode() in printed and b"reported" in printed
