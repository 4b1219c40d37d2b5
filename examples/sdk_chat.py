"""A terminal chat on the OpenAI SDK that never runs out of context. It needs `pip install openai`.

    python examples/sdk_chat.py gpt-4o-mini
    python examples/sdk_chat.py llama3.2 --upstream ollama

It keeps and sends its whole history, as any such program does. In another terminal,
`context-lsp sessions` lists the conversation, for `show`, `compact`, `undo` and `recall`.
"""

import argparse
import os
import sys

from openai import OpenAI

import context_lsp

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--upstream", default="openai", help="openai, ollama or a URL")
parser.add_argument("--window", type=int, help="if not the model's own")
arguments = parser.parse_args()

with context_lsp.proxy(arguments.upstream, window=arguments.window) as url:
    client = OpenAI(base_url=f"{url}/v1", api_key=os.environ.get("OPENAI_API_KEY", "none"))
    messages = []
    print("> ", end="", flush=True)
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        reply = client.chat.completions.create(model=arguments.model, messages=messages)
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        print(messages[-1]["content"], end="\n> ", flush=True)
