"""Talking to model servers: addresses and keys, HTTP with retries, windows and overflow errors."""

from collections.abc import Awaitable, Callable

SecretSource = Callable[[str, str], Awaitable[str | None]]
"""Takes a provider and a base URL. Gives the API key, or `None` for the environment's."""

PASSTHROUGH_HEADER = "x-context-lsp-passthrough"
"""On our own requests to loopback. Our proxy may be there, and relays such a request untouched."""
