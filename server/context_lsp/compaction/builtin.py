"""The summarizer that needs no model: it picks sentences from the conversation, and quotes them."""

import re
from collections.abc import Iterator, Sequence

from context_lsp.analysis.calls import describe, error_line, one_line
from context_lsp.analysis.names import Names, names_in
from context_lsp.analysis.sentences import sentences_of_line
from context_lsp.compaction.ledger import take
from context_lsp.compaction.quotes import Quote
from context_lsp.core.message import Message
from context_lsp.core.view import Entry
from context_lsp.counting import Counter
from context_lsp.summarizers.sections import HEADINGS, Sections

NAME = "builtin"

_CODE_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\([^)\n]{1,400}\)")
_BULLET = re.compile(r"(?:[-*+>]|\d{1,2}[.)])\s+")
# In lower case, as sentences are when they are matched: to ignore case is several times slower.
_CUES = {
    "Key decisions": r"\b(?:decided|decision|chose|opted|instead of|rather than|settled on|agreed"
    r"|going with|(?:we|i)(?:['’]ll| will) (?:use|keep|go with)|trade-?off"
    r"|the (?:fix|approach) is)\b",
    "Action items": r"\b(?:todo|still needs?|still (?:have|has) to|remaining|not yet|follow-up"
    r"|remains to|(?:did|have) not (?:run|test)|(?:haven|didn)['’]t (?:run|test))",
    "Work done": r"^(?:i(?:['’]ve| have)? (?:also )?)?(?:added|fixed|implemented|created|updated"
    r"|removed|changed|renamed|refactored|moved|wrote|replaced|committed|deleted|ran)\b"
    r"|\b(?:tests? (?:now )?pass|now (?:works|uses|supports|returns))",
    "Context": r"\b(?:root cause|the (?:issue|problem|bug|reason|cause) (?:is|was)|caused by"
    r"|because|turns out|is defined in|note that|requires|depends on)\b",
}
_PATTERNS = {heading: re.compile(cue) for heading, cue in _CUES.items()}
# It matches wherever a cue might. Being tried only where a word starts, it rules the rest out fast.
_ANY_CUE = re.compile(r"\W(?:{})".format(re.sub(r"\\b|\^", "", "|".join(_CUES.values()))))
_INTENT = re.compile(r"next\b|(?:now,? )?(?:let me|let['’]s|i['’]ll|i will|i need to)")
_MOST_LINES = {"Work done": 40, "Key decisions": 20, "Context": 20}
# What was open or next is soon out of date, so it is taken from the last replies alone.
_RECENT_REPLIES = 3


def summarize(
    previous: Sections, entries: Sequence[Entry], quotes: Sequence[Quote], focus: str
) -> Sections:
    if not entries:
        return previous
    lines = {heading: list(previous.lines.get(heading, ())) for heading in HEADINGS}
    replies = [
        i for i, e in enumerate(entries) if e.message.role == "assistant" and e.message.prose
    ]
    if replies:
        lines["Open questions"], lines["Next steps"] = [], []
    wanted = re.findall(r"\w{4,}", focus.lower())
    focused = []
    for index in replies:
        entry = entries[index]
        ends_turn = not entry.message.calls and (
            index + 1 == len(entries) or entries[index + 1].message.role == "user"
        )
        recent = index in replies[-_RECENT_REPLIES:]
        for place, sentence in enumerate(sentences(entry.message.prose)):
            line = f"- {sentence} [{entry.id}]"
            lowered = sentence.lower()
            if wanted and any(word in lowered for word in wanted):
                focused.append(line)
            elif heading := _heading(lowered, ends_turn and place == 0, recent):
                lines[heading].append(line)
    lines["Context"] += focused
    asked = [quote for quote in quotes if quote.entry_id >= entries[0].id] or quotes
    lines["Goal"] = lines["Goal"] or [f"- {_gist(quote.text, 200)}" for quote in quotes[:1]]
    substantial = [quote for quote in asked if len(quote.text) >= 25] or asked
    title = _gist(substantial[0].text, 60) if substantial else previous.title
    kept = {
        heading: _without_repeats(found)[-_MOST_LINES.get(heading, 4) :]
        for heading, found in lines.items()
    }
    return Sections(title, kept)


def paragraph(
    earlier: Sequence[str], messages: Sequence[Message], room: int, counter: Counter
) -> str:
    """Some steps in a few lines: what was said and done, newest first to be kept, then names."""
    names = Names()
    lines = [line for text in earlier for line in text.splitlines()]
    for message in messages:
        names.read(message)
        lines += list(sentences(message.prose))[:2]
        lines += map(describe, message.calls)
        lines += [f"Failed: {error}" for r in message.results if (error := error_line(r))]
    told = (line for line in reversed(dict.fromkeys(lines)) if not line.startswith("Names: "))
    text = "\n".join(reversed(take(told, room * 0.5, counter)))
    shown = set(names_in(text))
    ranked = dict.fromkeys([*names.ranked(), *names_in("\n".join(reversed(earlier)))])
    rest = take((n for n in ranked if n not in shown), room - counter.text(text) - 3, counter, " ")
    text = f"{text}\nNames: {' '.join(rest)}".strip() if rest else text
    return text or counter.clip(
        one_line(" ".join([*earlier, *(m.text for m in messages)]), 400), room
    )


def sentences(text: str) -> Iterator[str]:
    for line in _CODE_BLOCK.sub("", text[:20_000]).splitlines():
        line = line.strip()
        if len(line) < 20 or line.startswith(("#", "|")):
            continue
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
        line = line.replace("**", "")
        for sentence in sentences_of_line(_LINK.sub(r"\1", line) if "](" in line else line):
            # One that ends in a colon only announces something.
            if 20 <= len(sentence) <= 320 and not sentence.endswith(":"):
                yield sentence


def _heading(sentence: str, opens_answer: bool, recent: bool) -> str | None:
    if sentence.endswith(("?", "？")):
        return "Open questions" if recent else None
    cued = None
    if _ANY_CUE.search(f" {sentence}"):
        cued = next((name for name, cue in _PATTERNS.items() if cue.search(sentence)), None)
    if cued != "Key decisions" and (_INTENT.match(sentence) or "next step" in sentence):
        return "Next steps" if recent else None
    # In any language, an answer's first sentence tends to say how it came out.
    return cued or ("Work done" if opens_answer else None)


def _gist(text: str, length: int) -> str:
    plain = re.sub(r"(?m)</?[\w-]{1,40}>|^#+ ", " ", text[:2000])
    return one_line(plain, length) or one_line(text, length)


def _without_repeats(lines: list[str]) -> list[str]:
    return list({line.rpartition(" [")[0] or line: line for line in lines}.values())
