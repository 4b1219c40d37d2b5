"""Where an endpoint is, and which key may be sent there."""

import os
import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import Endpoint
from context_lsp.providers import SecretSource

_DEFAULT_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "ollama": "http://127.0.0.1:11434",
}
_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "ollama": ("OLLAMA_API_KEY",),
}
_LOCAL_SUFFIXES = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")
_VERSION = re.compile(r"/(?:v1|v1beta|v1alpha)$")


@dataclass(frozen=True)
class Access:
    provider: str
    base_url: str
    key: str = field(default="", repr=False)

    @property
    def root(self) -> str:
        """The address without its API version: people write it both ways."""
        root = _VERSION.sub("", self.base_url)
        return root.removesuffix("/api") if self.provider == "ollama" else root

    @property
    def api(self) -> str:
        """The address under which the provider's own routes lie."""
        if self.provider == "openai":
            return _DEFAULT_URLS["openai"] if self.root + "/v1" == self.own_url else self.base_url
        if self.provider == "ollama":
            return f"{self.root}/api"
        if _VERSION.search(self.base_url):
            return self.base_url
        return self.base_url + ("/v1beta" if self.provider == "gemini" else "/v1")

    @property
    def own_url(self) -> str:
        return _DEFAULT_URLS[self.provider]

    @property
    def is_own(self) -> bool:
        """Whether this is the provider's own server, and not one that speaks its API."""
        return urlsplit(self.base_url)[:2] == urlsplit(self.own_url)[:2]

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self._host).is_loopback
        except ValueError:
            return self._host == "localhost"

    @property
    def is_local(self) -> bool:
        if self.provider == "ollama":
            return self._host != "ollama.com"
        try:
            return not ip_address(self._host).is_global
        except ValueError:
            return "." not in self._host or self._host.endswith(_LOCAL_SUFFIXES)

    @property
    def headers(self) -> dict[str, str]:
        version = {"anthropic-version": "2023-06-01"} if self.provider == "anthropic" else {}
        if not self.key:
            return version
        if name := {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(self.provider):
            return version | {name: self.key}
        return {"authorization": f"Bearer {self.key}"}

    @property
    def key_advice(self) -> str:
        if self.key:
            return "Check the API key."
        if self.is_own or self.is_loopback:
            return f"No API key was found: set {_KEY_VARIABLES[self.provider][0]}."
        return "No API key was sent: name the variable that holds it in `apiKeyEnv`."

    def model_id(self, model: str) -> str:
        """The name by which this server knows `model`. To a router, a prefix is part of it."""
        if self.provider == "openai" and not self.is_own:
            return model
        return model.removeprefix(f"{self.provider}/").removeprefix("models/").removesuffix("[1m]")

    @property
    def _host(self) -> str:
        return urlsplit(self.base_url).hostname or ""


async def authorize(endpoint: Endpoint, secrets: SecretSource, where: str) -> Access:
    """Find the key for `endpoint`. `where` is the path of its settings, for error messages."""
    address = locate(endpoint, where)
    key = (await secrets(endpoint.provider, address.base_url) or "").strip()
    key = key or _environment_key(endpoint, address, where)
    if not (key.isascii() and key.isprintable()):
        raise InvalidParamsError(where, "its API key has characters that no key has; copy it again")
    return Access(address.provider, address.base_url, key)


def locate(endpoint: Endpoint, where: str) -> Access:
    """The address of `endpoint`, with no key."""
    url = (endpoint.base_url or "").strip().rstrip("/") or _DEFAULT_URLS[endpoint.provider]
    # No message repeats the address, since a faulty one may hold a key.
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise InvalidParamsError(
            f"{where}.baseUrl", "expected an address such as http://localhost:8080/v1"
        )
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise InvalidParamsError(
            f"{where}.baseUrl", "must hold no password or query; give a key through `apiKeyEnv`"
        )
    return Access(endpoint.provider, url)


def _environment_key(endpoint: Endpoint, address: Access, where: str) -> str:
    if name := endpoint.api_key_env:
        key = os.environ.get(name, "").strip() if name.isprintable() else ""
        if not key:
            # The name is not repeated either: people paste the key itself there.
            raise InvalidParamsError(
                f"{where}.apiKeyEnv", "names a variable that is not set where the server runs"
            )
        return key
    if not (address.is_own or address.is_loopback):
        return ""
    keys = (os.environ.get(name, "").strip() for name in _KEY_VARIABLES[endpoint.provider])
    return next(filter(None, keys), "")
