"""What a large import makes others wait, and how the store grows with its checkpoints."""

import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.stdio import Connection
from benchmarks.workload import prose

LOG_BYTES = 200_000_000


def size_of(home: Path) -> int:
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())


def conversation_and_store(home: Path, strategy: str, checkpoints: int) -> tuple[int, int]:
    """In bytes, with the server still running. Each turn is a request, a read and an answer."""
    chance, sent = random.Random(0), 0
    settings = {"strategy": strategy, "summarizer": {"provider": "builtin"}}
    window = 128_000 if strategy == "chain" else 4000
    with Connection(home) as server:
        session = server("create", model="gpt-4o", window=window, settings=settings)["sessionId"]
        for turn in count():
            function = {"name": "read_file", "arguments": json.dumps({"path": f"src/m{turn}.py"})}
            calls = [{"id": f"c{turn}", "type": "function", "function": function}]
            messages = [
                {"role": "user", "content": prose(chance, 20)},
                {"role": "assistant", "content": None, "tool_calls": calls},
                {"role": "tool", "tool_call_id": f"c{turn}", "content": prose(chance, 400)},
                {"role": "assistant", "content": prose(chance, 100)},
            ]
            sent += len(json.dumps(messages))
            server("append", sessionId=session, messages=messages)
            if server("prepare", sessionId=session)["breakdown"]["checkpoints"] >= checkpoints:
                break
        return sent, size_of(home)


def write_log(path: Path) -> None:
    """As Claude Code would, with no compaction, so that all of it is one request."""
    chance = random.Random(0)
    texts = cycle([prose(chance, chance.choice([20, 200, 2000])) for _ in range(501)])
    with path.open("w") as log:
        for number, role in enumerate(cycle(("user", "assistant"))):
            message = {"id": f"m{number}", "model": "claude-haiku-4-5", "content": next(texts)}
            record = {"type": role, "uuid": f"u{number}", "parentUuid": f"u{number - 1}"}
            print(json.dumps(record | {"message": message}), file=log)
            if number % 100 == 0 and log.tell() > LOG_BYTES:
                return


def waits_during_import(home: Path) -> None:
    write_log(log := home / "log.jsonl")
    with Connection(home) as importer, Connection(home) as other, ThreadPoolExecutor() as pool:
        ended: list[float] = []

        def longest_wait(server: Connection, session: str, importing: int | None) -> float:
            message, longest = {"role": "user", "content": "One more."}, 0.0
            asked = cycle([("breakdown", {}), ("append", {"messages": [message]}), ("prepare", {})])
            while not ended:
                (method, params), start = next(asked), time.perf_counter()
                request = server.start(f"context/{method}", sessionId=session, **params)
                while (answer := server.receive()).get("id") != request:
                    if importing and answer.get("id") == importing:
                        ended.append(time.perf_counter())
                        assert "result" in answer, answer
                assert "result" in answer, answer
                longest = max(longest, time.perf_counter() - start)
                time.sleep(0.02)
            return longest

        mine, theirs = (s("create", model="gpt-4o")["sessionId"] for s in (importer, other))
        for server, session in ((importer, mine), (other, theirs)):
            server("breakdown", sessionId=session, draft="Load the vocabulary first")
        start = time.perf_counter()
        elsewhere = pool.submit(longest_wait, other, theirs, None)
        here = longest_wait(importer, mine, importer.start("context/import", path=str(log)))
        took = ended[0] - start
        for whose, wait in (("this", here), ("another", elsewhere.result())):
            verdict = "ok" if wait <= took / 20 else "MISSED"
            print(
                f"longest wait at {whose} server / import of 200 MB: {wait:.2f} s / {took:.1f} s = "
                f"{wait / took:.3f} (at most 0.05) {verdict}"
            )


if __name__ == "__main__":
    # Not in the system's temporary folder, which may be memory and not a disk.
    scratch = Path(__file__).parents[1] / ".cache"
    scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        waits_during_import(Path(folder))
    for strategy, checkpoints in (("chain", 300), ("window", 250)):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            sent, store = conversation_and_store(Path(folder), strategy, checkpoints)
        print(
            f"store / conversation after {checkpoints} {strategy} checkpoints: {store:,} B / "
            f"{sent:,} B = {store / sent:.2f} (at most 4) {'ok' if store <= 4 * sent else 'MISSED'}"
        )
