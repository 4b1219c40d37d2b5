"""pytest-lsp's client, with results kept as plain JSON and the `context/` methods at hand."""

import asyncio
import inspect
from contextlib import contextmanager

import pytest
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage
from pytest_lsp import LanguageClient
from pytest_lsp.client import register_lsp_features

from tests.support.rules import violations
from tests.support.talk import SUMMARY


def plain_converter():
    converter = converters.get_converter()
    for envelope in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
        converter.register_structure_hook(envelope, lambda value, cls: cls(**value))
    return converter


class Editor(LanguageClient):
    def __init__(self):
        super().__init__(converter_factory=plain_converter)
        register_lsp_features(self)
        self.reset()
        self.feature("context/didChange")(lambda params: self.changes.append(params))
        self.feature("context/didCompact")(lambda params: self.compactions.append(params))
        self.feature("context/secret")(lambda params: self.secret(params))

        @self.feature("context/summarize")
        async def summarize(params):
            self.asked.append(params)
            answer = self.summarize(params)
            answer = await answer if inspect.isawaitable(answer) else answer
            return {"text": answer} if isinstance(answer, str) else answer

    def reset(self):
        self.changes, self.compactions, self.asked = [], [], []
        self.summarize = None
        self.secret = lambda params: None

    def report_server_error(self, error, source):
        """A summarizer that fails is part of some tests."""

    async def open(self):
        offers = {"context": {"summarize": True, "secret": True}}
        self.initialized_with = await self.initialize_session(
            types.InitializeParams(
                capabilities=types.ClientCapabilities(experimental=offers),
                initialization_options={"summarizer": {"provider": "builtin"}},
            )
        )

    async def call(self, method, /, **params):
        return await self.protocol.send_request_async(f"context/{method}", params)

    async def session(self, *messages, **setup):
        setup = {"model": "gpt-4o"} | setup
        made = await self.call("create", **setup)
        chat = Chat(self, made["sessionId"], setup.get("format", "openai-chat"))
        if messages:
            await chat.append(*messages)
        return chat


class Chat:
    def __init__(self, editor, session_id, format="openai-chat"):
        self.editor, self.id, self.format = editor, session_id, format

    async def __call__(self, method, /, **params):
        return await self.editor.call(method, sessionId=self.id, **params)

    async def append(self, *messages, **params):
        return await self("append", messages=list(messages), **params)

    async def body(self, **params):
        """The next request, which must be valid and fit."""
        prepared = await self("prepare", **params)
        check_prepared(self.format, prepared)
        return prepared["body"]

    async def compact(self, **params):
        return (await self("compact", **params))["checkpoint"]

    async def used(self):
        return (await self("breakdown"))["used"]

    async def warnings(self):
        return [warning["code"] for warning in (await self("breakdown"))["warnings"]]

    async def fork(self, **params):
        return Chat(self.editor, (await self("fork", **params))["sessionId"], self.format)

    def news(self):
        return [each for each in self.editor.compactions if each["sessionId"] == self.id]

    async def idle(self):
        while (await self("breakdown"))["state"] == "compacting":
            await asyncio.sleep(0.01)


def check_prepared(format, prepared, model=""):
    breakdown = prepared["breakdown"]
    assert violations(format, prepared["body"], model) == []
    assert breakdown["used"] <= breakdown["blockAt"]
    assert sum(breakdown["categories"].values()) == breakdown["window"]
    assert min(breakdown["categories"].values()) >= 0


@contextmanager
def fails(expected, saying=""):
    """`expected` is a `data.reason`, or an error code."""
    with pytest.raises(JsonRpcException) as caught:
        yield
    error = caught.value
    assert (error.data["reason"] if error.code == -32803 else error.code) == expected, error.message
    assert saying in error.message


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def held(editor):
    """A summarizer that answers only once the test lets it."""
    release = asyncio.Event()

    async def summarize(params):
        await release.wait()
        return SUMMARY

    editor.summarize = summarize
    return release
