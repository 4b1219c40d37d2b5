"""What real transcripts cost in input tokens, with and without the proxy, net of cache writes.

Usage: python benchmarks/cost.py FOLDER [--model M]

Each request goes through `context/sync`, as in the proxy. The start that it shares with the request
before is priced as a cache read, and the rest as a cache write, at list prices. The cache never
expires, and the agent is taken to do the same work either way.
"""

import argparse
import json
import sys
import tempfile
from itertools import takewhile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.needs import transcripts
from benchmarks.stdio import Connection
from context_lsp.core.usage import Usage
from context_lsp.counting.catalogue import lookup_prices

UNLIMITED = 100_000_000
WINDOWS = (200_000, 128_000, 64_000, 32_000)


def calls(server: Connection, body: dict[str, Any], setup: dict[str, Any]) -> list[Usage]:
    messages, made, earlier = body["messages"], list[Usage](), list[str]()
    for index, message in enumerate(messages):
        if message["role"] != "assistant" or messages[index - 1]["role"] == "assistant":
            continue
        synced = server("sync", body=body | {"messages": messages[:index]}, **setup)
        now = [json.dumps(each) for each in (body.get("tools"), *synced["body"]["messages"])]
        pairs = takewhile(lambda two: two[0] == two[1], zip(now, earlier, strict=False))
        same, gauge = [text for text, _ in pairs], synced["breakdown"]
        # A shared start that is not the whole of the last request is reckoned by its bytes.
        share = sum(map(len, same)) / sum(map(len, earlier)) if earlier else 0
        read = min(gauge["used"], round(made[-1].input * share)) if made else 0
        made.append(Usage(gauge["used"], 0, read, gauge["used"] - read))
        earlier = now
        # A replay has no model to wait for, so it would outrun the background compaction.
        while gauge["state"] == "compacting":
            gauge = server("breakdown", sessionId=synced["sessionId"])
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="claude-sonnet-4-6")
    arguments = parser.parse_args()
    prices = lookup_prices(arguments.model) or sys.exit("That model has no list prices.")
    bodies = dict(transcripts(arguments.folder))
    print(f"{'window':>10}  M tokens  M cache writes  dollars  of direct  dearest transcript")
    direct: list[float] = []
    with tempfile.TemporaryDirectory() as home, Connection(home) as server:
        for window in (UNLIMITED, *WINDOWS):
            setup = {"model": arguments.model, "format": "openai-chat", "window": window}
            runs = [
                calls(server, body, setup | {"conversation": f"{name} in {window}"})
                for name, body in bodies.items()
            ]
            costs = [sum(map(prices.cost, run)) for run in runs]
            direct, every = direct or costs, [call for run in runs for call in run]
            worst = max(cost / plain for cost, plain in zip(costs, direct, strict=True))
            print(
                f"{'direct' if window == UNLIMITED else f'{window:,}':>10}"
                f"{sum(call.input for call in every) / 1e6:10.1f}"
                f"{sum(call.cache_write or 0 for call in every) / 1e6:16.2f}"
                f"{sum(costs):9.2f}{sum(costs) / sum(direct):11.0%}{worst:20.0%}"
            )
    print(f"{len(every):,} model calls in {len(bodies)} transcripts, priced as {arguments.model}.")


if __name__ == "__main__":
    main()
