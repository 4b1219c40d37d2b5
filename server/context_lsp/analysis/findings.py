"""What in a request is worth acting on. Each finding says what is wrong, and then what to do."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from context_lsp.analysis.calls import command_of, describe, one_line
from context_lsp.analysis.groups import RESULTS, FileUse, Piece
from context_lsp.analysis.reads import reads_of
from context_lsp.protocol.explain import Finding, FindingCode

_MOST_OF_A_KIND = 3


class Bar(NamedTuple):
    """A finding must weigh enough by itself, and against the request that it is in."""

    used: int
    window: int

    def is_met(self, tokens: int, least: int, percent: int) -> bool:
        return tokens >= max(min(least, self.window // 10), self.used * percent // 100)


class InstructionUse(NamedTuple):
    name: str
    text: str
    tokens: int
    id: int | None = None
    # Taken from the folder as it is now, since the log does not hold it.
    estimated: bool = False


class ServerUse(NamedTuple):
    name: str
    tools: Collection[str]
    tokens: int


def result_findings(pieces: Sequence[Piece], uses: Sequence[FileUse], bar: Bar) -> list[Finding]:
    repeated = _heaviest(_repeated_reads(uses, bar))
    named = {entry_id for finding in repeated for entry_id in finding.ids}
    others = [piece for piece in pieces if piece.id not in named]
    return repeated + _heaviest(_large_results(others, bar))


def unused_servers(
    servers: Sequence[ServerUse], called: Collection[str], bar: Bar
) -> list[Finding]:
    return _heaviest(
        Finding(
            code="unusedTools",
            message=f"The MCP server {server.name} was never called, but adds {server.tokens:,} "
            "tokens to every request. Turn it off for this project.",
            tokens=server.tokens,
            ids=[],
        )
        for server in servers
        if bar.is_met(server.tokens, 500, 0) and not any(tool in called for tool in server.tools)
    )


def instruction_findings(files: Sequence[InstructionUse], bar: Bar) -> list[Finding]:
    copies = _copies([file for file in files if bar.is_met(file.tokens, 500, 1)])
    findings = [
        _about(
            "repeatedInstructions",
            copy,
            f"The text of {_short(original.name)} is sent twice, which adds {_size(copy)} to every "
            "request. Remove the import or the file that repeats it.",
        )
        for copy, original in copies.items()
    ]
    return findings + _heaviest(
        _about(
            "largeInstructions",
            file,
            f"{_short(file.name)} adds {_size(file)} to every request. Move what few tasks need to a "
            "skill, or to a file that is read on demand.",
        )
        for file in files
        if file not in copies and bar.is_met(file.tokens, 2500, 2)
    )


def _repeated_reads(uses: Sequence[FileUse], bar: Bar) -> Iterator[Finding]:
    by_path: dict[str, list[FileUse]] = {}
    for use in uses:
        # A refusal, or "unchanged since you read it", holds none of the file.
        if use.read and use.tokens > 100:
            by_path.setdefault(use.path, []).append(use)
    for path, group in by_path.items():
        reads = [use.read for use in group if use.read]
        # Reading a long file page by page repeats nothing.
        again = sum(any(map(read.repeats, reads[:index])) for index, read in enumerate(reads))
        older = sum(use.tokens for use in group[:-1])
        if again and bar.is_met(older, 1500 if again > 1 else 4000, 4):
            times = "twice" if len(group) == 2 else f"{len(group):,} times"
            overlap = f" ({again:,} over lines already read)" if again < len(group) - 1 else ""
            yield Finding(
                code="repeatedRead",
                message=f"{_short(path)} was read {times}{overlap}, and all but the last read take "
                f"{older:,} tokens. Compact to drop them.",
                tokens=older,
                ids=list(dict.fromkeys(use.id for use in group)),
            )


def _large_results(pieces: Sequence[Piece], bar: Bar) -> Iterator[Finding]:
    for piece in pieces:
        if piece.kind != RESULTS or not bar.is_met(piece.tokens, 10_000, 5):
            continue
        call = piece.call
        if call and (reads := reads_of(call)):
            subject = f"Reading {', '.join(_short(read.path) for read in reads[:3])}"
            action = "Have the agent search it, and read only the lines that it needs."
        else:
            subject = f"The result of `{one_line(describe(call), 60)}`" if call else "A result"
            action = (
                "Filter such output, or send it to a file and search that."
                if call and command_of(call)
                else "Ask that tool for less at a time."
            )
        message = f"{subject} took {piece.tokens:,} tokens. {action}"
        yield Finding(code="largeResult", message=message, tokens=piece.tokens, ids=[piece.id])


def _copies(files: Sequence[InstructionUse]) -> dict[InstructionUse, InstructionUse]:
    """From a file to a later one that has nearly all of its lines."""
    lines = {file: set(file.text.split("\n")) for file in files}
    copies: dict[InstructionUse, InstructionUse] = {}
    for one, other in permutations(files, 2):
        size = sum(map(len, lines[one]))
        if other not in copies and sum(map(len, lines[one] & lines[other])) > size * 0.9:
            copies.setdefault(one, other)
    return copies


def _short(path: str) -> str:
    steps = one_line(path, 400).split("/")
    return "/".join(["…", *steps[-3:]] if len(path) > 50 and len(steps) > 4 else steps)


def _size(file: InstructionUse) -> str:
    return f"{'an estimated ' * file.estimated}{file.tokens:,} tokens"


def _about(code: FindingCode, file: InstructionUse, message: str) -> Finding:
    return Finding(code=code, message=message, tokens=file.tokens, ids=[file.id] if file.id else [])


def _heaviest(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -finding.tokens)[:_MOST_OF_A_KIND]
