"""Gemini's generateContent over HTTP."""

import re
from typing import Any

from context_lsp.formats.api import Api
from context_lsp.protocol.wire import Json

_MODEL = re.compile(r"/([^/:]+):\w+$")
_STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 504: "DEADLINE_EXCEEDED"}


class GeminiApi(Api):
    provider = "gemini"
    reply_route = re.compile(r":(generateContent|streamGenerateContent)$")
    other_route = re.compile(r":countTokens$")

    def model(self, path: str, body: Json) -> Any:
        return found[1] if (found := _MODEL.search(path)) else None

    def usage(self, event: Json) -> Any:
        return event.get("usageMetadata")

    def error(self, status: int, message: str) -> Json:
        name = _STATUSES.get(status, "UNAVAILABLE")
        return {"error": {"code": status, "message": message, "status": name}}
