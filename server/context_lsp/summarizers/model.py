"""A model that writes summaries, whoever makes the call."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from context_lsp.counting import Counter

Progress = Callable[[str, float], None]
"""Takes what is being done and the share that is finished. Call it on the event loop."""


class Reply(Struct, frozen=True):
    text: str
    truncated: bool = False


class Model(Struct, frozen=True):
    """A model that writes summaries. Where a strategy is given none, it uses `builtin`."""

    name: str
    # The prompt and the reply must fit in this together, as `counter` counts them.
    window: int
    max_output: int
    counter: Counter
    # Takes a prompt and the most tokens to write. It has retried what is worth retrying, and
    # raises `RequestFailedError`: `contextFull` if the prompt was too long, else `summaryFailed`.
    complete: Callable[[str, int], Awaitable[Reply]]

    @property
    def label(self) -> str:
        """What a person calls it."""
        return "the chat's model" if self.name == "client" else self.name
