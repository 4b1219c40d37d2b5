"""A terminal chat that never runs out of context, with any OpenAI-compatible server.

    python examples/chat.py gpt-4o-mini
    python examples/chat.py llama3.2 --base-url http://localhost:11434/v1

Type /context to see what fills the window, and /compact [focus] to compact it by hand.
"""

import argparse
import json
import os
import subprocess
import sys
from typing import Any

import httpx


class Server:
    """All the LSP that a client needs: JSON-RPC requests, framed on stdio."""

    def __init__(self) -> None:
        command = [sys.executable, "-m", "context_lsp", "serve"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.request("initialize", capabilities={})

    def request(self, method: str, **params: Any) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()
        while True:
            header = b" ".join(iter(lambda: self.process.stdout.readline().strip(), b""))
            if not header:
                raise RuntimeError("context-lsp has stopped.")
            message = json.loads(self.process.stdout.read(int(header.split()[1])))
            if "error" in message:
                raise RuntimeError(message["error"]["message"])
            if "result" in message:
                return message["result"]
            if checkpoint := message["params"].get("checkpoint"):
                print("(compacted: {tokensBefore} to {tokensAfter} tokens)".format(**checkpoint))


def reply_to(text: str, server: Server, session: str, http: httpx.Client, options: Any) -> str:
    server.request(
        "context/append", sessionId=session, messages=[{"role": "user", "content": text}]
    )
    rejected = None
    for _ in range(3):
        prepared = server.request("context/prepare", sessionId=session, rejected=rejected)
        limit = "max_tokens" if options.base_url else "max_completion_tokens"
        body = prepared["body"] | {"model": options.model, limit: prepared["maxOutputTokens"]}
        response = http.post("chat/completions", json=body)
        if response.is_success:
            message, usage = response.json()["choices"][0]["message"], response.json().get("usage")
            server.request("context/append", sessionId=session, messages=[message], usage=usage)
            return message["content"]
        # If the request was too long after all, the server learns the real limit from this.
        rejected = {"status": response.status_code, "body": response.text}
    raise RuntimeError(f"The model answered {response.status_code}: {response.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description="A terminal chat on context-lsp.")
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--max-output", type=int)
    options = parser.parse_args()
    key = os.environ.get("OPENAI_API_KEY")
    http = httpx.Client(
        base_url=options.base_url or "https://api.openai.com/v1",
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=300,
    )
    server = Server()
    endpoint = {"provider": "openai", "baseUrl": options.base_url} if options.base_url else None
    setup = {"model": options.model, "endpoint": endpoint, "maxOutput": options.max_output}
    session = server.request("context/create", **setup)["sessionId"]
    while True:
        command, _, focus = (text := input("> ")).partition(" ")
        if command == "/context":
            gauge = server.request("context/breakdown", sessionId=session)
            print("{used} of {window} tokens ({percent:.0f}%, {basis})".format(**gauge))
            print(*(f"  {name}: {size}" for name, size in gauge["categories"].items()), sep="\n")
        elif command == "/compact":
            if not server.request("context/compact", sessionId=session, focus=focus)["checkpoint"]:
                print("Nothing to compact yet.")
        elif text.strip():
            print(reply_to(text, server, session, http, options))


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, httpx.HTTPError) as error:
        sys.exit(f"Error: {error}")
    except (EOFError, KeyboardInterrupt):
        print()
