"""A format's HTTP side: its routes, and where its replies hold usage and errors.

The defaults are OpenAI's, which most servers copy.
"""

import json
import re
from typing import Any

from context_lsp.protocol.setup import Provider
from context_lsp.protocol.wire import Json


class Api:
    provider: Provider = "openai"
    # How the path ends that asks for a reply, and one that takes a history for another purpose.
    reply_route: re.Pattern[str]
    other_route: re.Pattern[str] | None = None
    # Keys of a body which mean that the provider holds the history, and not the client.
    stateful_keys: tuple[str, ...] = ()
    # Types of event that open a stream and hold nothing of the reply.
    opening_events: tuple[str, ...] = ()

    def model(self, path: str, body: Json) -> Any:
        return body.get("model")

    def window(self, body: Json) -> Any:
        """Where the client chooses the window in each request."""
        return None

    def usage(self, event: Json) -> Any:
        """What a whole reply, or one event of a stream, says of usage. Later keys win."""
        return event.get("usage")

    def failure(self, event: Json) -> Any:
        """The error in a reply or an event that came with HTTP 200."""
        return event.get("error")

    def error(self, status: int, message: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def error_event(self, status: int, message: str) -> bytes:
        """An error, for a stream that has begun."""
        return server_event(self.error(status, message))


def server_event(data: Json, name: str = "") -> bytes:
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(data)}\n\n".encode()


def inner(event: Json, key: str) -> Json:
    value = event.get(key)
    return value if isinstance(value, dict) else {}
