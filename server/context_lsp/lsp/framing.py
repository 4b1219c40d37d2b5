"""Reading LSP's frames. pygls reads a whole body before it looks, and answers no faulty one."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from context_lsp.core.limits import MAX_REQUEST_BYTES, MIB, check_depth, too_deep
from context_lsp.protocol.errors import RequestFailedError

_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,18})[ \t]*\r?\n$", re.IGNORECASE)
# An envelope has its id before its params or after them.
_ID_FIRST = re.compile(rb'\s*\{(?:\s*"\w+"\s*:\s*"[^"]*"\s*,)*\s*"id"\s*:\s*(-?\d+|"[^"\\]*")')
_ID_LAST = re.compile(rb'"id"\s*:\s*(-?\d+|"[^"\\]*")(?:\s*,\s*"\w+"\s*:\s*"[^"]*")*\s*\}\s*$')
_LONGEST_HEADER = 8192
_PEEK = 512
# Nobody sends this much: the stream has lost its place, and would be waited on for ever.
_ABSURD = 8 * MAX_REQUEST_BYTES


class Refusal(NamedTuple):
    """A frame that cannot be handled. Without an `error`, it was not JSON."""

    id: int | str | None
    problem: str
    error: RequestFailedError | None = None


def read_frames(stream: BinaryIO) -> Iterator[Any]:
    """Each frame as a JSON value or a `Refusal`, until the stream ends or loses its place."""
    length, in_header = None, False
    while line := stream.readline(_LONGEST_HEADER):
        if line.strip():
            in_header = True
            length = int(found[1]) if (found := _LENGTH.search(line)) else length
            continue
        if length is None:
            if in_header:
                yield Refusal(None, "A frame has no valid Content-Length.")
        elif length > _ABSURD:
            yield Refusal(None, "", _too_large())
            return
        elif length > MAX_REQUEST_BYTES:
            yield from _skip(stream, length)
        elif len(body := stream.read(length)) == length:
            frame = _parse(body)
            del body
            yield frame
            del frame
        length, in_header = None, False


def _parse(body: bytes) -> Any:
    try:
        value = json.loads(body, parse_constant=_no_constant, parse_float=_finite)
        check_depth(value)
    except (RecursionError, RequestFailedError):
        return Refusal(_id(body[:_PEEK], body[-_PEEK:]), "", too_deep())
    except ValueError as error:
        return Refusal(None, f"The frame is not valid JSON: {str(error)[:200]}")
    return value


def _skip(stream: BinaryIO, length: int) -> Iterator[Refusal]:
    head = tail = stream.read(_PEEK)
    if (known := _id(head, b"")) is not None:
        yield Refusal(known, "", _too_large())
    length -= len(head)
    while length > 0 and (piece := stream.read(min(length, MIB))):
        length -= len(piece)
        tail = (tail + piece[-_PEEK:])[-_PEEK:]
    if known is None:
        yield Refusal(_id(b"", tail), "", _too_large())


def _id(head: bytes, tail: bytes) -> int | str | None:
    found = _ID_FIRST.match(head) or _ID_LAST.search(tail)
    if found is None:
        return None
    return found[1][1:-1].decode(errors="replace") if found[1][:1] == b'"' else int(found[1])


def _too_large() -> RequestFailedError:
    return RequestFailedError(
        "tooLarge", f"A request may take {MAX_REQUEST_BYTES // MIB} MiB. Send it in parts."
    )


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON value")


def _finite(text: str) -> float:
    # Infinity could not be sent back as JSON.
    if abs(number := float(text)) == float("inf"):
        raise ValueError(f"{text[:20]} is too large a number")
    return number
