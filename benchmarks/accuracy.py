"""How far the gauge is from the provider's own count, on recorded requests.

Usage: python benchmarks/accuracy.py USAGE.jsonl
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from benchmarks.fit_rates import Problem
from benchmarks.peers import langchain_count, litellm_count
from benchmarks.recordings import Recording, read_recordings
from benchmarks.stdio import Connection
from context_lsp.formats import split_body

TARGETS = {
    "openai-chat": (0.5, 4),
    "openai-responses": (1, 9),
    "anthropic": (2, 10),
    "gemini": (5, 30),
}


def setup_of(recording: Recording) -> dict[str, Any]:
    return {
        "model": recording.model,
        "format": recording.format,
        "window": 10**7,
        "body": recording.request,
        "settings": {"largeOutputBytes": 0},
    }


def held_out(recordings: Sequence[Recording]) -> list[float]:
    """Each repository's requests, counted with rates fitted on the other repositories alone."""
    problem = Problem(recordings)
    repositories = np.array([recording.repository for recording in recordings])
    counts = np.zeros(len(recordings))
    for name in set(repositories):
        own = repositories == name
        counts[own] = problem.predict(problem.fit(~own))[own]
    return list(counts)


def as_chat(server: Connection, recording: Recording) -> dict[str, Any]:
    """The peers read only `openai-chat`, so they get our conversion to it."""
    session = server("create", **setup_of(recording))["sessionId"]
    server("update", sessionId=session, format="openai-chat")
    return server("prepare", sessionId=session)["body"]


def by_peer(count: Callable[..., int], recording: Recording, body: dict[str, Any]) -> float:
    try:
        return count(recording.model, body)
    except Exception:
        return np.nan


def anchored(server: Connection, earlier: Recording, later: Recording) -> float:
    """The count of a step, once the provider has reported on the step before it."""
    before, after = (split_body(each.format, each.request) for each in (earlier, later))
    same_preamble = (before.system, before.tools) == (after.system, after.tools)
    if (earlier.chain, earlier.step + 1) != (later.chain, later.step) or not same_preamble:
        return np.nan
    session = server("create", **setup_of(earlier))["sessionId"]
    server("prepare", sessionId=session)
    added = after.history[len(before.history) :]
    server("append", sessionId=session, messages=added, usage=earlier.usage)
    return server("prepare", sessionId=session)["breakdown"]["used"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("usage", type=Path)
    recordings = sorted(read_recordings(parser.parse_args().usage), key=lambda r: (r.chain, r.step))
    with tempfile.TemporaryDirectory() as home, Connection(home) as server:
        chats = [(each, as_chat(server, each)) for each in recordings]
        columns = {
            "shipped": [server("measure", **setup_of(each))["used"] for each in recordings],
            "held out": held_out(recordings),
            "anchored": [np.nan, *(anchored(server, *two) for two in pairwise(recordings))],
            "litellm": [by_peer(litellm_count, *chat) for chat in chats],
            "LangChain": [by_peer(langchain_count, *chat) for chat in chats],
        }
    truth = np.array([each.tokens for each in recordings])
    formats = np.array([each.format for each in recordings])
    print("Error in percent: median / 90th percentile (requests)")
    print(f"{'':17}{'target':>9}", *(f"{name:>20}" for name in columns))
    for format, (median, high) in TARGETS.items():
        cells = []
        for counts in columns.values():
            errors = (100 * abs(np.array(counts) - truth) / truth)[formats == format]
            errors = errors[~np.isnan(errors)]
            middle, ninetieth = np.percentile(errors, [50, 90]) if len(errors) else (np.nan,) * 2
            cells.append(f"{middle:.1f} / {ninetieth:.1f} ({len(errors)})".rjust(20))
        print(f"{format:17}{f'{median} / {high}':>9}", *cells)
    short = np.mean(truth < 1000)
    print(f"The median request has {np.median(truth):.0f} tokens; {short:.0%} have under 1,000.")


if __name__ == "__main__":
    main()
