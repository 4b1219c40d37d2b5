"""Anthropic's Messages over HTTP."""

import re
from typing import Any

from context_lsp.formats.api import Api, inner, server_event
from context_lsp.protocol.wire import Json

_ERROR_TYPES = {400: "invalid_request_error", 403: "permission_error", 504: "timeout_error"}


class AnthropicApi(Api):
    provider = "anthropic"
    reply_route = re.compile(r"(^|/v1)/messages$")
    other_route = re.compile(r"/messages/count_tokens$")

    def usage(self, event: Json) -> Any:
        return (inner(event, "message") or event).get("usage")

    def error(self, status: int, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, status: int, message: str) -> bytes:
        return server_event(self.error(status, message), "error")
