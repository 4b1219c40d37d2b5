"""The default settings that an editor gives. A bad one is reported, and the rest still hold."""

from msgspec import to_builtins

from context_lsp.core.settings import overlay
from context_lsp.lsp.client import Client
from context_lsp.lsp.protocol import ClientError, Protocol
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import Settings
from context_lsp.protocol.validation import read
from context_lsp.protocol.wire import Json
from context_lsp.sessions.service import Service

SECTION = "contextLsp"


class Defaults:
    """Those of `initializationOptions`, under those of the configuration section."""

    def __init__(self, service: Service, client: Client, protocol: Protocol) -> None:
        self._service = service
        self._client = client
        self._protocol = protocol
        self._initial: Json = {}
        self._reported: set[str] = set()

    def initialize(self, options: object) -> None:
        self._initial = self._valid(_section(options) or options)
        self._apply({})

    async def pull(self) -> None:
        workspace = self._protocol.client_capabilities.workspace
        if not (workspace and workspace.configuration):
            return
        try:
            answer = await self._protocol.ask(
                "workspace/configuration", {"items": [{"section": SECTION}]}
            )
        except ClientError:
            return
        if isinstance(answer, list) and answer:
            self._apply(self._valid(answer[0]))

    async def changed(self, settings: object) -> None:
        if (section := _section(settings)) is None:
            await self.pull()
        else:
            self._apply(self._valid(section))

    def _apply(self, configured: Json) -> None:
        self._service.set_defaults(read(overlay(overlay({}, self._initial), configured), Settings))

    def _valid(self, settings: object) -> Json:
        valid: Json = {}
        for key, value in settings.items() if isinstance(settings, dict) else ():
            try:
                valid |= to_builtins(read({key: value}, Settings, SECTION))
            except InvalidParamsError as error:
                if str(error) not in self._reported:
                    self._reported.add(str(error))
                    self._client.warn(f"A setting is ignored. {error}")
        return valid


def _section(settings: object) -> object:
    return settings.get(SECTION) if isinstance(settings, dict) else None
