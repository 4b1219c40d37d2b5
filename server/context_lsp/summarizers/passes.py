"""Having a model write a summary: in as many passes as its window needs, each one verified."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from msgspec import Struct

from context_lsp.analysis.sentences import sentences_of_line
from context_lsp.core.message import Message
from context_lsp.counting import Counter
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.summarizers import prompts
from context_lsp.summarizers.model import Model, Progress, Reply
from context_lsp.summarizers.reading import read_sections, without_scratch
from context_lsp.summarizers.sections import Sections, first_sentences
from context_lsp.summarizers.transcript import transcribed
from context_lsp.summarizers.verification import Evidence

_SMALLEST_PASS = 64
# For the chat template, and for the reason given at a second try.
_FRAMING = 48
# A small model writes some 600 tokens, however few it is asked for.
_SMALLEST_ALLOWANCE = 1024
# A reply that was cut off is of use if it had got this far: past the work done.
_SECTIONS_BEFORE_CUT, _TOKENS_BEFORE_CUT = 3, 200


class Task(Struct, frozen=True, kw_only=True):
    # The summary to update.
    previous: str
    # The newly covered messages, with their entry ids.
    messages: Sequence[tuple[int, Message]]
    # What the user typed, here and before.
    typed: Sequence[str]
    # Other text that the summary may draw names from.
    known: str
    focus: str
    # The summary's share of the room.
    max_tokens: int
    # The files changed, here and before.
    changed: Sequence[str]


class _RefusedReplyError(Exception):
    """Its text says what was wrong, to the model and to the user."""


async def write_sections(model: Model, task: Task, progress: Progress) -> Sections:
    """They may be longer than their share, and are trimmed with `Sections.fitted`."""
    counter = model.counter
    evidence = await asyncio.to_thread(_evidence, task)
    replaced = len(task.previous) + evidence.length
    latest = Sections()

    def verified(reply: Reply) -> str:
        nonlocal latest
        if len(reply.text) >= replaced:
            raise _RefusedReplyError("it was no shorter than the conversation")
        sections = read_sections(reply.text.rpartition("\n")[0] if reply.truncated else reply.text)
        if reply.truncated and (
            len(sections.lines) <= _SECTIONS_BEFORE_CUT
            or counter.text(reply.text) < min(task.max_tokens, _TOKENS_BEFORE_CUT)
        ):
            raise _RefusedReplyError("it was cut off by the length limit")
        latest = _supported(sections, evidence, latest.title)
        return latest.fitted(model.window // 5, counter).write()

    await _write(model, task, prompts.sections_prompt, verified, progress)
    return latest


async def write_paragraph(model: Model, task: Task) -> str:
    """It may be no shorter than its source. That is no failure: the edit is just not made."""
    counter = model.counter
    evidence = await asyncio.to_thread(_evidence, task)
    room = min(task.max_tokens, model.window // 5)

    def verified(reply: Reply) -> str:
        if reply.truncated and counter.text(reply.text) <= room:
            raise _RefusedReplyError("it was cut off by the length limit")
        lines = [sentences_of_line(line) for line in reply.text.splitlines()]
        if reply.truncated:
            lines[-1].pop()
        kept = (" ".join(filter(evidence.supports, sentences)) for sentences in lines)
        if not (text := "\n".join(filter(None, kept))):
            raise _RefusedReplyError("it said nothing that the conversation shows")
        return text if counter.text(text) <= room else first_sentences(text, room, counter) or text

    return await _write(model, task, prompts.paragraph_prompt, verified, lambda *_: None)


def _evidence(task: Task) -> Evidence:
    messages = [message for _, message in task.messages]
    return Evidence(messages, [task.previous, task.known], task.typed, task.changed)


def _supported(sections: Sections, evidence: Evidence, earlier_title: str) -> Sections:
    if not sections.lines:
        raise _RefusedReplyError("it was not under the headings")
    lines = {
        heading: kept
        for heading, written in sections.lines.items()
        if evidence.supports(heading)
        and (kept := list(filter(evidence.supports, dict.fromkeys(written))))
    }
    if not lines:
        raise _RefusedReplyError("it said nothing that the conversation shows")
    title = sections.title if evidence.supports(sections.title) else ""
    goal = sentences_of_line(lines.get("Goal", [""])[0].lstrip("-*•1. "))[0].rstrip(".。")
    return Sections(title or earlier_title or goal, lines)


async def _write(
    model: Model,
    task: Task,
    prompt_for: Callable[[str, str, str, int], str],
    verified: Callable[[Reply], str],
    progress: Progress,
) -> str:
    counter = model.counter
    # The summary so far and its update must both fit, beside the next part.
    share = max(1, min(task.max_tokens, model.max_output, model.window // 5))
    # No model keeps to a length, so it has room to overshoot.
    limit = max(
        share, min(max(2 * share, _SMALLEST_ALLOWANCE), model.max_output, model.window // 4)
    )
    waiting = deque(await asyncio.to_thread(transcribed, task.messages))
    summary = task.previous
    if summary and (not waiting or counter.text(summary) > model.window // 4):
        waiting.appendleft(summary)
        summary = ""
    total = sum(map(len, waiting))
    # Our count of another tokenizer may be low.
    window = model.window * (0.97 if counter.exact else 0.85)
    while waiting:
        progress(f"Summarizing with {model.label}", 1 - sum(map(len, waiting)) / max(1, total))
        frame = prompts.second_try(prompt_for(summary, "", task.focus, share // 2), "")
        room = int(window) - limit - counter.text(frame) - _FRAMING
        if room < _SMALLEST_PASS:
            raise _failure(model, f"its window of {model.window} tokens is too small")
        part = await asyncio.to_thread(_next_part, waiting, room, counter)
        text = "\n".join(part)
        prompt = prompt_for(summary, text, task.focus, share // 2)
        try:
            summary = await _ask(model, prompt, limit, verified)
        except RequestFailedError as error:
            if error.reason != "contextFull":
                raise
            waiting.extendleft(reversed(part))
            window -= room - min(room, counter.text(text)) // 2
    return summary


async def _ask(model: Model, prompt: str, limit: int, verified: Callable[[Reply], str]) -> str:
    fault = ""
    for _ in range(2):
        reply = await model.complete(prompts.second_try(prompt, fault) if fault else prompt, limit)
        try:
            if not (text := without_scratch(reply.text)):
                raise _RefusedReplyError(
                    "it was cut off by the length limit" if reply.truncated else "it was empty"
                )
            return await asyncio.to_thread(verified, Reply(text, reply.truncated))
        except _RefusedReplyError as error:
            fault = str(error)
    raise _failure(model, f"its answer was refused twice, because {fault}")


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
        f"No usable summary came from {model.label}: {cause}. "
        "Try again, or choose another summarizer.",
    )
