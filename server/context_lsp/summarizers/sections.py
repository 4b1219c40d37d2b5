"""The written part of a summary: a title, and lines under fixed headings."""

import re

from msgspec import Struct

from context_lsp.counting import Counter

HEADINGS = (
    "Goal",
    "Key decisions",
    "Work done",
    "Open questions",
    "Action items",
    "Context",
    "Next steps",
)

_HEADING = re.compile(
    rf"(?i)[\s#*_]{{0,12}}(?:\d\. ?)?[*_]{{0,2}}(title|{'|'.join(HEADINGS)})s?[*_\s]{{0,4}}"
    r"(?::[*_\s]{0,4}(.*))?"
)
_NOTHING = re.compile(r"(?i)[-*\s(]*(?:none|n/a|nothing)?[.)]*")


class Sections(Struct):
    title: str = ""
    lines: dict[str, list[str]] = {}

    def write(self) -> str:
        return "\n\n".join(
            "\n".join([f"## {heading}", *self.lines[heading]])
            for heading in HEADINGS
            if self.lines.get(heading)
        )

    def fitted(self, room: int, counter: Counter) -> "Sections":
        """Sections take turns at the room, each with its last lines first."""
        if counter.text(self.write()) <= room:
            return self
        left = float(room)
        kept: dict[str, list[str]] = {heading: [] for heading in self.lines}
        for depth in range(1, max(map(len, self.lines.values()), default=0) + 1):
            for heading, lines in self.lines.items():
                if depth <= len(lines):
                    opening = "" if kept[heading] else f"## {heading}\n\n"
                    size = counter.fraction(f"{opening}{lines[-depth]}\n")
                    if size <= left:
                        left -= size
                        kept[heading].insert(0, lines[-depth])
        return Sections(self.title, kept)


def parse_sections(text: str) -> Sections:
    """What stands before the first heading is scratch work, and so is an earlier draft."""
    sections, current = Sections(), None
    for line in text.splitlines():
        if found := _HEADING.fullmatch(line):
            name, line = found[1].capitalize(), found[2] or ""
            current = name
            if name != "Title":
                sections.lines[name] = []
        elif line.startswith("# ") and not sections.lines:
            current, line = "Title", line[2:]
        if current is None or _NOTHING.fullmatch(line) or line.startswith("```"):
            continue
        if current == "Title":
            sections.title, current = line.strip(" *#\"'"), None
        else:
            # A heading of the model's own could pass for one that code writes.
            sections.lines[current].append(line.rstrip().lstrip("#"))
    return sections
