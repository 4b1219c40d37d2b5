"""The part of a summary that a model writes: a title, and lines under headings."""

from operator import itemgetter

from msgspec import Struct

from context_lsp.analysis.sentences import sentences_of_line
from context_lsp.counting import Counter

# With what the prompt says of each.
HEADINGS = {
    "Goal": "what the user wants",
    "Key decisions": "what was chosen or rejected, and why",
    "Work done": "what was changed or found, and how it ended",
    "Open questions": "only those asked in the conversation and not answered",
    "Action items": "only what was promised or requested and is not done",
    "Context": "other facts that are needed to go on",
    "Next steps": "only what the conversation says comes next",
}
TITLE_HINT = "a title of a few words"
# These hold the facts. It is the others that a small model pads.
_LINES_A_TURN = {"Key decisions": 3, "Work done": 3}


class Sections(Struct):
    title: str = ""
    # Under `HEADINGS`, or under the model's own, such as a translation. A code block is one line.
    lines: dict[str, list[str]] = {}

    def write(self) -> str:
        return "\n\n".join(
            "\n".join([_written(heading), *self.lines[heading]])
            for heading in dict.fromkeys([*HEADINGS, *self.lines])
            if self.lines.get(heading)
        )

    def fitted(self, room: int, counter: Counter) -> "Sections":
        """Sections take turns at the room. Of the work done, the end matters most."""
        if counter.text(self.write()) <= room:
            return self
        turns = [
            (place / _LINES_A_TURN.get(heading, 1), heading, line)
            for heading, lines in self.lines.items()
            for place, line in enumerate(lines[::-1] if heading == "Work done" else lines)
        ]
        left, full = float(room), set()
        kept: dict[str, list[str]] = {heading: [] for heading in self.lines}
        for _, heading, line in sorted(turns, key=itemgetter(0)):
            if heading in full:
                continue
            opening = 0 if kept[heading] else counter.fraction(f"{_written(heading)}\n\n")
            if opening + counter.fraction(f"{line}\n") > left:
                full.add(heading)
                line = "" if "\n" in line else first_sentences(line, left - opening, counter)
            if line:
                left -= opening + counter.fraction(f"{line}\n")
                kept[heading].insert(0 if heading == "Work done" else len(kept[heading]), line)
        return Sections(self.title, kept)


def first_sentences(line: str, room: float, counter: Counter) -> str:
    """As many whole sentences as fit."""
    kept, end = "", 0
    for sentence in sentences_of_line(line):
        end = line.index(sentence, end) + len(sentence)
        if counter.fraction(f"{line[:end]}\n") > room:
            break
        kept = line[:end]
    # The number of a list's item ends in a full stop too.
    return kept if any(map(str.isalpha, kept)) else ""


def _written(heading: str) -> str:
    # A heading of the model's own must not pass for one that code writes.
    return f"## {heading}" if heading in HEADINGS else f"**{heading}**"
