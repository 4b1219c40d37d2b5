"""The window and chain strategies, side by side on real transcripts.

Usage: python benchmarks/strategies.py FOLDER [--window N]

The built-in summarizer writes the summaries. Each summary edit stands for one call to a model.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.needs import names, needed_names, text_of, transcripts
from benchmarks.stdio import Connection

STRATEGIES = {
    "window": {},
    "chain, agent": {"strategy": "chain", "chain": {"profile": "agent"}},
    "chain, assistant": {"strategy": "chain", "chain": {"profile": "assistant"}},
}
# Names are checked at every so many model calls.
SAMPLE = 10


def replay(
    server: Connection,
    body: dict[str, Any],
    window: int,
    settings: dict[str, Any],
    sizes: list[int],
) -> Counter[str]:
    setup = {"model": body.get("model", "gpt-4o"), "tools": body.get("tools"), "window": window}
    session = server("create", **setup, settings=settings)["sessionId"]
    messages, score = body["messages"], Counter[str]()
    known, earlier, sent = set[str](), list[str](), 0
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            gauge = server("append", sessionId=session, messages=messages[sent:index])["breakdown"]
            # A replay has no model to wait for, so it would outrun the background compaction.
            while gauge["state"] == "compacting":
                gauge = server("breakdown", sessionId=session)
            prepared, sent = server("prepare", sessionId=session), index
            shown = prepared["body"]["messages"]
            now = [json.dumps(each) for each in shown]
            same = takewhile(lambda two: two[0] == two[1], zip(now, earlier, strict=False))
            score.update(repeated=sum(len(text) for text, _ in same), bytes=sum(map(len, now)))
            sizes.append(prepared["breakdown"]["used"])
            earlier = now
            if len(sizes) % SAMPLE == 0:
                needed = needed_names(known, messages[index:])
                kept = needed & names("\n".join(map(text_of, shown)))
                score.update(needed=len(needed), kept=len(kept))
        known |= names(text_of(message))
    made = server("checkpoints", sessionId=session)["checkpoints"]
    score["summaries"] = sum(edit["kind"] == "summary" for each in made for edit in each["edits"])
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--window", type=int, default=128_000)
    arguments = parser.parse_args()
    print(f"{'':18}mean tokens  peak tokens  summaries  repeated prefix  names kept")
    with tempfile.TemporaryDirectory() as home, Connection(home) as server:
        for name, settings in STRATEGIES.items():
            total, sizes = Counter[str](), list[int]()
            for _, body in transcripts(arguments.folder):
                total += replay(server, body, arguments.window, settings, sizes)
            print(
                f"{name:18}{sum(sizes) // len(sizes):11,}{max(sizes):13,}{total['summaries']:11}"
                f"{total['repeated'] / total['bytes']:17.1%}{total['kept'] / total['needed']:12.1%}"
            )
    print(f"{len(sizes):,} model calls each, in a window of {arguments.window:,} tokens.")


if __name__ == "__main__":
    main()
