"""Having a model write a summary: in as many passes as its window needs, each one verified."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from msgspec import Struct

from context_lsp.analysis.sentences import sentences_of_line
from context_lsp.counting import Counter
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.summarizers import prompts
from context_lsp.summarizers.model import Model, Progress
from context_lsp.summarizers.sections import Sections, parse_sections
from context_lsp.summarizers.verification import Evidence, RefusedReplyError, answer_of

_FEWEST_HEADINGS = 2
_SMALLEST_PASS = 64
# For the chat template, and for the reason given at a second try.
_FRAMING = 48


class Task(Struct, frozen=True):
    previous: str
    # The newly covered messages, transcribed.
    texts: Sequence[str]
    # What the user typed, here and before.
    typed: Sequence[str]
    # Other text that the summary may draw names from.
    known: str
    focus: str
    max_tokens: int


async def write_sections(model: Model, task: Task, progress: Progress) -> Sections:
    replaced = len(task.previous) + sum(map(len, task.texts))

    def verified(text: str, evidence: Evidence) -> str:
        if len(text) >= replaced:
            raise RefusedReplyError("it was no shorter than the conversation")
        return _sections(text, evidence)

    return parse_sections(await _write(model, task, prompts.sections_prompt, verified, progress))


async def write_paragraph(model: Model, task: Task) -> str:
    """It may be no shorter than its source. That is no failure: the edit is just not made."""
    return await _write(model, task, prompts.paragraph_prompt, _paragraph, lambda *_: None)


async def _write(
    model: Model,
    task: Task,
    prompt_for: Callable[[str, str, str, int], str],
    verified: Callable[[str, Evidence], str],
    progress: Progress,
) -> str:
    counter = model.counter
    # The summary so far and its update must both fit, beside the next part.
    limit = max(1, min(task.max_tokens, model.max_output, model.window // 5))
    evidence = await asyncio.to_thread(
        Evidence, [task.previous, task.known, *task.texts], task.typed
    )
    waiting = deque(task.texts)
    summary = task.previous
    if counter.text(summary) > model.window // 4:
        waiting.appendleft(summary)
        summary = ""
    total = sum(map(len, waiting))
    # Our count of another tokenizer may be low.
    window = model.window * (0.97 if counter.exact else 0.85)
    while waiting:
        progress(f"Summarizing with {model.name}", 1 - sum(map(len, waiting)) / max(1, total))
        frame = prompts.second_try(prompt_for(summary, "", task.focus, limit // 2), "")
        room = int(window) - limit - counter.text(frame) - _FRAMING
        if room < _SMALLEST_PASS:
            raise _failure(model, f"its window of {model.window} tokens is too small")
        part = await asyncio.to_thread(_next_part, waiting, room, counter)
        text = "\n\n".join(part)
        prompt = prompt_for(summary, text, task.focus, limit // 2)
        try:
            summary = await _ask(model, prompt, limit, lambda t: verified(t, evidence))
        except RequestFailedError as error:
            if error.reason != "contextFull":
                raise
            waiting.extendleft(reversed(part))
            window -= room - min(room, counter.text(text)) // 2
    return summary


async def _ask(model: Model, prompt: str, limit: int, verified: Callable[[str], str]) -> str:
    fault = ""
    for _ in range(2):
        reply = await model.complete(prompts.second_try(prompt, fault) if fault else prompt, limit)
        try:
            return await asyncio.to_thread(verified, answer_of(reply))
        except RefusedReplyError as error:
            fault = str(error)
    raise _failure(model, f"its answer was refused twice, because {fault}")


def _sections(text: str, evidence: Evidence) -> str:
    sections = parse_sections(text)
    if len(sections.lines) < _FEWEST_HEADINGS:
        raise RefusedReplyError("it was not under the headings")
    lines = {name: list(filter(evidence.supports, each)) for name, each in sections.lines.items()}
    if not any(lines.values()):
        raise RefusedReplyError("it said nothing that the conversation shows")
    title = f"# {sections.title}\n" if sections.title and evidence.supports(sections.title) else ""
    return title + Sections(lines=lines).write()


def _paragraph(text: str, evidence: Evidence) -> str:
    lines = (" ".join(filter(evidence.supports, sentences_of_line(x))) for x in text.splitlines())
    if kept := "\n".join(filter(None, lines)):
        return kept
    raise RefusedReplyError("it said nothing that the conversation shows")


def _next_part(waiting: deque[str], room: int, counter: Counter) -> list[str]:
    """Take whole messages while they fit. One that is too long alone is split."""
    part: list[str] = []
    while waiting:
        text = waiting[0]
        size = counter.text(text) + 2 if len(text) <= room * 16 else room + 1
        if size <= room:
            part.append(waiting.popleft())
            room -= size
            continue
        if not part:
            head = counter.clip(text, room) or text[:1]
            # At a space, so that no name is cut in two.
            cut = max(head.rfind(" "), head.rfind("\n"))
            head = head[: cut + 1] if cut > len(head) // 2 else head
            part.append(head)
            waiting[0] = text[len(head) :]
        break
    return part


def _failure(model: Model, cause: str) -> RequestFailedError:
    return RequestFailedError(
        "summaryFailed",
        f"{model.name} wrote no usable summary: {cause}. Try again, or choose another summarizer.",
    )
