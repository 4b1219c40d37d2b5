"""What real transcripts cost in input tokens, with and without the proxy, net of cache writes.

Usage: python benchmarks/cost.py FOLDER [--model M]

Each request goes through `sync`, as in the proxy. The start that it shares with the request
before is priced as a cache read, and the rest as a cache write, at list prices. The cache never
expires, and the agent is taken to do the same work either way.
"""

import argparse
import asyncio
import json
import operator
import sys
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.needs import transcripts
from context_lsp.core.usage import Usage
from context_lsp.counting.catalogue import lookup_prices
from context_lsp.protocol.params import BreakdownParams, SyncParams
from context_lsp.sessions.host import Host
from context_lsp.sessions.service import Service

UNLIMITED = 100_000_000
WINDOWS = (200_000, 128_000, 64_000, 32_000)


async def calls(body: dict[str, Any], model: str, window: int) -> list[Usage]:
    messages, made, earlier = body["messages"], list[Usage](), list[Any]()
    with closing(Service(Host(), None)) as service:
        for index, message in enumerate(messages):
            if message["role"] != "assistant" or messages[index - 1]["role"] == "assistant":
                continue
            request = body | {"messages": messages[:index]}
            synced = await service.sync(
                SyncParams(body=request, format="openai-chat", model=model, window=window)
            )
            now, gauge = [body.get("tools"), *synced.body["messages"]], synced.breakdown
            read = min(gauge.used, round(made[-1].input * shared(earlier, now))) if made else 0
            made.append(Usage(gauge.used, 0, read, gauge.used - read))
            earlier = now
            # A replay has no model to wait for, so it would outrun the background compaction.
            while gauge.state == "compacting":
                await asyncio.sleep(0.01)
                gauge = await service.breakdown(BreakdownParams(session_id=synced.session_id))
    return made


def shared(earlier: list[Any], now: list[Any]) -> float:
    """How much of `earlier`, by its bytes, `now` starts with."""
    same = sum(1 for _ in takewhile(bool, map(operator.eq, earlier, now)))
    return 1 if same == len(earlier) else len(json.dumps(earlier[:same])) / len(json.dumps(earlier))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="claude-sonnet-4-6")
    arguments = parser.parse_args()
    prices = lookup_prices(arguments.model) or sys.exit("That model has no list prices.")
    bodies = dict(transcripts(arguments.folder))
    print(f"{'window':>10}  M tokens  M cache writes  dollars  of direct  dearest transcript")
    direct: list[float] = []
    for window in (UNLIMITED, *WINDOWS):
        runs = [asyncio.run(calls(body, arguments.model, window)) for body in bodies.values()]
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
