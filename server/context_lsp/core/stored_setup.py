"""A session's set-up, as it is stored."""

from typing import Literal

from msgspec import Struct

from context_lsp.core.request import NativeSystem, Tool
from context_lsp.protocol.results import Notice
from context_lsp.protocol.setup import Endpoint, Instruction
from context_lsp.protocol.wire import Json

WindowSource = Literal["given", "endpoint", "catalogue", "assumed", "learned"]


class StoredSetup(Struct, frozen=True):
    model: str = ""
    format: str = "openai-chat"
    window: int = 1
    window_source: WindowSource = "given"
    max_output: int | None = None
    endpoint: Endpoint | None = None
    title: str = ""
    native: NativeSystem | None = None
    system_prompt: str = ""
    instructions: tuple[Instruction, ...] = ()
    tools: tuple[Tool, ...] = ()
    # See `Request.options`.
    options: Json = {}
    plan: str = ""
    settings: Json = {}
    # A checksum of the model and of all that goes before the history.
    stamp: int = 0
    parent_id: str | None = None
    # The path of the log that this session tracks.
    follows: str | None = None
    # For such a session, what the user gave, which holds whatever the log says.
    chosen_model: str | None = None
    chosen_window: int | None = None
    # What was amiss in the file that it was imported from.
    notices: tuple[Notice, ...] = ()
