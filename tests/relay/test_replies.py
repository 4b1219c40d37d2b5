"""The reader of replies, fuzzed: any chunks give the same usage, and no bytes make it raise."""

import gzip
import json
import zlib
from itertools import pairwise

import brotli
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lsp import formats
from context_lsp.relay import codings
from context_lsp.relay.replies import ReplyReader
from tests.support import replies

CODINGS = {
    "": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}
KINDS = ["text/event-stream; charset=utf-8", "application/x-ndjson", "application/json"]
FORMATS, CUTS = st.sampled_from(sorted(replies.WRITERS)), st.lists(st.integers(0, 2000))
KEYS = st.sampled_from(["usage", "message", "response", "error", "type", "usageMetadata", "x_groq"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


def read(format, kind, coding, data, cuts):
    headers = {"content-type": kind, "content-encoding": coding}
    reader = ReplyReader(formats.format_named(format).api, headers)
    for start, end in pairwise([0, *sorted(cuts), None]):
        reader.feed(data[start:end])
    reader.finish()
    return reader


@settings(max_examples=200)
@given(FORMATS, st.sampled_from(sorted(CODINGS)), st.booleans(), st.booleans(), st.text(), CUTS)
def test_usage_is_the_same_in_any_chunks(format, coding, streamed, crlf, text, cuts):
    decoy = f'{text}\n\ndata: {{"usage": {{"input_tokens": 1}}}}\n\n'
    whole, chunks = replies.WRITERS[format](replies.Reply(1, "m", decoy, None, 1234, 56))
    kind = KINDS[format == "ollama"] if streamed else KINDS[2]
    data = b"".join(chunks) if streamed else json.dumps(whole, indent=1).encode()
    if crlf:
        data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    reader = read(format, kind, coding, CODINGS[coding](data), cuts)
    usage = formats.usage_of(format, reader.usage)
    assert (usage.input, usage.output, reader.failure) == (1234, 56, None)


@settings(max_examples=300)
@given(
    FORMATS,
    st.sampled_from(KINDS),
    st.sampled_from([*CODINGS, "", "", "unknown"]),
    st.lists(st.binary() | VALUES.map(replies.event) | VALUES.map(json.dumps).map(str.encode)),
    CUTS,
)
def test_no_reply_makes_it_raise(format, kind, coding, pieces, cuts):
    assert isinstance(read(format, kind, coding, b"".join(pieces), cuts).usage, dict)


def test_comments_split_data_and_arrays_are_read():
    event = b': ping\n\nid: 1\ndata:{"usage":\ndata: {"prompt_tokens": 7}}\n\n'
    assert read("openai-chat", KINDS[0], "", event, []).usage == {"prompt_tokens": 7}
    array = json.dumps([{"usageMetadata": {"promptTokenCount": n}} for n in (1, 2)]).encode()
    assert read("gemini", KINDS[2], "", array, []).usage == {"promptTokenCount": 2}


@pytest.mark.parametrize("coding", ["gzip", "zstd", "br"])
def test_decompression_stops_at_the_limit(coding, monkeypatch):
    monkeypatch.setattr(codings, "MAX_REQUEST_BYTES", 1000)
    with pytest.raises(ValueError, match="too large"):
        codings.decompressor(coding)(CODINGS[coding](bytes(100_000)))
