"""The client's own model as the summarizer, through `context/summarize`."""

import asyncio
from collections.abc import Awaitable, Callable

from context_lsp.counting import Counter
from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.results import SummarizeResult
from context_lsp.providers.overflow import read_overflow
from context_lsp.summarizers.model import Model, Reply

CLIENT_SECONDS = 180


def client_model(
    ask: Callable[[str, int], Awaitable[SummarizeResult]],
    name: str,
    window: int,
    max_output: int,
    counter: Counter,
    timeout: int | None = None,
) -> Model:
    seconds = timeout or CLIENT_SECONDS

    async def complete(prompt: str, max_tokens: int) -> Reply:
        try:
            async with asyncio.timeout(seconds):
                result = await ask(prompt, max_tokens)
        except TimeoutError:
            raise RequestFailedError(
                "summaryFailed",
                f"The chat's model gave no summary in {seconds} s. "
                "Allow more with `summarizer.timeout`.",
            ) from None
        except Exception as error:
            # Whatever the client answered with, it is a failure of the summarizer, not of ours.
            cause = str(error) or type(error).__name__
            raise RequestFailedError(
                "contextFull" if read_overflow(None, cause) else "summaryFailed",
                f"The chat's model wrote no summary: {cause[:400]}",
            ) from None
        return Reply(result.text, bool(result.truncated))

    return Model(name, window, max_output, counter, complete)
