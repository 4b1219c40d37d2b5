"""What a model's summary costs: the tokens of its prompts, beside those of the history.

Run `python -m benchmarks.summary_cost FOLDER`, on a folder of request bodies.
"""

import asyncio
import json
import sys
from pathlib import Path

from context_lsp import formats
from context_lsp.counting import counter_for
from context_lsp.summarizers.model import Model, Reply
from context_lsp.summarizers.passes import Task, write_sections

FORMAT, WINDOW, SHARE = "openai-chat", 128_000, 2000


def measure(path: Path) -> tuple[int, int]:
    counter = counter_for("gpt-4o", FORMAT)
    history = formats.split_body(FORMAT, json.loads(path.read_bytes())).history
    messages = [formats.parse_message(FORMAT, raw) for raw in history]
    prompts = []

    async def complete(prompt: str, max_tokens: int) -> Reply:
        prompts.append(counter.text(prompt))
        return Reply("## Goal\n- Go on.")

    task = Task(
        previous="",
        messages=list(enumerate(messages, 1)),
        typed=[],
        known="",
        focus="",
        max_tokens=SHARE,
        changed=[],
    )
    model = Model("counter", WINDOW, SHARE * 2, counter, complete)
    asyncio.run(write_sections(model, task, lambda what, share: None))
    return sum(counter.weigh(message).tokens for message in messages), sum(prompts)


def main() -> None:
    rows = {path.stem: measure(path) for path in sorted(Path(sys.argv[1]).glob("*.json"))}
    rows["all"] = sum(row[0] for row in rows.values()), sum(row[1] for row in rows.values())
    print("| transcript | history | prompts | share |\n|---|---|---|---|")
    for name, (history, prompts) in rows.items():
        print(f"| {name} | {history:,} | {prompts:,} | {prompts / history:.0%} |")


if __name__ == "__main__":
    main()
