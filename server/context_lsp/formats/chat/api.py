"""Chat Completions over HTTP."""

import re
from typing import Any

from context_lsp.formats.api import Api, inner
from context_lsp.protocol.wire import Json


class ChatApi(Api):
    reply_route = re.compile(r"/chat/completions$")

    def usage(self, event: Json) -> Any:
        return event.get("usage") or inner(event, "x_groq").get("usage")
