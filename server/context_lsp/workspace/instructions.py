"""The instruction files that agents load from a workspace."""

import os
from collections.abc import Iterator
from pathlib import Path

from context_lsp.counting import Counter
from context_lsp.protocol.results import Notice
from context_lsp.protocol.workspace import InstructionFile
from context_lsp.workspace.files import UnusableFileError, read_inside
from context_lsp.workspace.markdown import globs, imports, split_front_matter

# In the order in which they are sent, with the agents that load them.
_ALWAYS = {
    "AGENTS.md": "most agents",
    ".github/copilot-instructions.md": "Copilot",
    "CLAUDE.md": "Claude Code",
    ".claude/CLAUDE.md": "Claude Code",
    "CLAUDE.local.md": "Claude Code",
    "GEMINI.md": "Gemini CLI",
}
_NESTED = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_EVERY_PATH = {"**", "**/*"}
_MOST_HOPS = 4
_MOST_FOLDERS = 5000
_NOT_SEARCHED = ("node_modules", "vendor", "venv", "target", "dist", "build", "__pycache__")


class Instructions:
    """Each file once, by its real path."""

    def __init__(self, root: Path, counter: Counter) -> None:
        self._root = root
        self._counter = counter
        self._seen: set[str] = set()
        self.always: list[InstructionFile] = []
        self.scoped: list[InstructionFile] = []
        self.warnings: list[Notice] = []
        for name, agent in _ALWAYS.items():
            if os.path.lexists(root / name):
                self._add(root / name, f"always loaded by {agent}", self.always)
        for path in sorted(root.glob(".github/instructions/**/*.instructions.md")):
            self._add_rules(path, "applyTo", default=[])
        for path in sorted(root.glob(".claude/rules/**/*.md")):
            self._add_rules(path, "paths", default=["**"])
        for path in _nested(root):
            self._add(path, f"for files under {self._name(path.parent)}/", self.scoped)

    def _add(self, path: Path, reason: str, group: list[InstructionFile], hops: int = 0) -> None:
        if (text := self._read(path)) is None:
            return
        self._keep(path, text, reason, group)
        takes_imports = hops or path.name.startswith(("CLAUDE", "GEMINI", "AGENTS"))
        for name in imports(text) if takes_imports and hops < _MOST_HOPS else ():
            target = Path(os.path.normpath(path.parent / os.path.expanduser(name)))  # noqa: PTH111
            # `@someone` is a mention, and not a missing file.
            if os.path.isfile(target):  # noqa: PTH113
                self._add(target, f"imported by {self._name(path)}", group, hops + 1)

    def _add_rules(self, path: Path, key: str, default: list[str]) -> None:
        if (text := self._read(path)) is None:
            return
        front_matter, body = split_front_matter(text)
        patterns = globs(front_matter, key) or default
        if _EVERY_PATH.intersection(patterns):
            self._keep(path, body, "applies to every file", self.always)
        else:
            reason = f"for {', '.join(patterns)}" if patterns else "only when it is attached"
            self._keep(path, body, reason, self.scoped)

    def _keep(self, path: Path, text: str, reason: str, group: list[InstructionFile]) -> None:
        if text.strip():
            tokens = self._counter.text(text)
            group.append(
                InstructionFile(name=self._name(path), text=text, tokens=tokens, reason=reason)
            )

    def _read(self, path: Path) -> str | None:
        real = os.path.realpath(path)
        if real in self._seen:
            return None
        self._seen.add(real)
        try:
            return read_inside(self._root, path)
        except UnusableFileError as error:
            self.warnings.append(
                Notice(code="unreadableFile", message=f"{self._name(path)} {error}.")
            )
            return None

    def _name(self, path: Path) -> str:
        return (
            path.relative_to(self._root) if path.is_relative_to(self._root) else path
        ).as_posix()


def _nested(root: Path) -> Iterator[Path]:
    for _, (folder, folders, files) in zip(range(_MOST_FOLDERS), os.walk(root), strict=False):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_SEARCHED)
        yield from (Path(folder, name) for name in _NESTED if name in files)
