"""Ollama's own chat API over HTTP."""

import json
import re
from typing import Any

from context_lsp.formats.api import Api, inner
from context_lsp.protocol.wire import Json


class OllamaApi(Api):
    provider = "ollama"
    reply_route = re.compile(r"/api/chat$")

    def window(self, body: Json) -> Any:
        return inner(body, "options").get("num_ctx")

    def usage(self, event: Json) -> Any:
        return {key: event[key] for key in ("prompt_eval_count", "eval_count") if key in event}

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def error_event(self, status: int, message: str) -> bytes:
        return f"{json.dumps(self.error(status, message))}\n".encode()
