"""The Responses API over HTTP."""

import re
from typing import Any

from context_lsp.formats.api import Api, inner, server_event
from context_lsp.protocol.wire import Json


class ResponsesApi(Api):
    reply_route = re.compile(r"/responses$")
    other_route = re.compile(r"/responses/(input_tokens|compact)$")
    stateful_keys = ("previous_response_id", "conversation")
    opening_events = ("response.created", "response.queued", "response.in_progress")

    def usage(self, event: Json) -> Any:
        return (inner(event, "response") or event).get("usage")

    def failure(self, event: Json) -> Any:
        if event.get("type") == "error":
            return event.get("error") or event
        return (inner(event, "response") or event).get("error")

    def error_event(self, status: int, message: str) -> bytes:
        error = {"code": "server_error", "message": message}
        response = {"object": "response", "status": "failed", "output": [], "error": error}
        # The SDKs raise for `error` beside the type, and Codex reads the one in `response`.
        failed = {"type": "response.failed", "response": response, "error": error}
        return server_event(failed, "response.failed")
