"""Reading a copy of a body that may be compressed, and writing one back."""

import json
import zlib
from collections.abc import Callable
from typing import Any

import brotli
import msgspec
import zstandard

from context_lsp.core.limits import MAX_REQUEST_BYTES
from context_lsp.protocol.wire import Json

Decompress = Callable[[bytes], bytes]

UNREADABLE = (ValueError, RecursionError, zlib.error, zstandard.ZstdError, brotli.error)
# This tells gzip from zlib by its header.
_EITHER_HEADER = zlib.MAX_WBITS | 32
# So few bytes cannot grow by much, which lets the limit be checked in time.
_PIECE = 256


def decompressor(coding: str) -> Decompress:
    """It takes a body's chunks in turn. It raises one of `UNREADABLE`."""
    match coding.strip().lower():
        case "" | "identity":
            return bytes
        case "gzip" | "x-gzip" | "deflate":
            return _limited(zlib.decompressobj(_EITHER_HEADER).decompress)
        case "zstd":
            zstd = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
            return _limited(zstd.decompress)
        case "br":
            return _limited(brotli.Decompressor().process)
    raise ValueError("its Content-Encoding is not known")


def _limited(decompress: Decompress) -> Decompress:
    def limited(chunk: bytes) -> bytes:
        data = bytearray()
        for start in range(0, len(chunk), _PIECE):
            data += decompress(chunk[start : start + _PIECE])
            if len(data) > MAX_REQUEST_BYTES:
                raise ValueError("it is too large once decompressed")
        return bytes(data)

    return limited


def parse(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        # JavaScript clients cut text inside an emoji, and only the slower parser takes the half.
        return json.loads(data)


def serialize(body: Json) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:
        return json.dumps(body, separators=(",", ":")).encode()
