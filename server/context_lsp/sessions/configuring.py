"""From a client's `Setup` to a session's stored configuration, and back."""

import os
from collections.abc import Sequence
from typing import Any
from zlib import crc32

from msgspec import convert, to_builtins
from msgspec.structs import asdict, replace

from context_lsp import formats
from context_lsp.compaction.chain.limits import chain_limits
from context_lsp.core.budget import Budget
from context_lsp.core.events import Configured
from context_lsp.core.request import Request, Tool
from context_lsp.core.settings import overlay, resolve
from context_lsp.core.stored_setup import StoredSetup, WindowSource
from context_lsp.counting import lookup_model
from context_lsp.protocol.errors import InvalidParamsError, RequestFailedError
from context_lsp.protocol.setup import Endpoint, Settings, Setup
from context_lsp.protocol.wire import Json
from context_lsp.providers import SecretSource
from context_lsp.store.database import encode

ASSUMED_WINDOW = 128_000


async def find_limits(
    old: StoredSetup, setup: Setup, secrets: SecretSource, assume: bool = False
) -> dict[str, Any]:
    """The fields of `StoredSetup` that say which model it is, and how much that takes."""
    model = setup.model or old.model
    if model == old.model and setup.endpoint in (None, old.endpoint):
        limits: dict[str, Any] = {"max_output": setup.max_output or old.max_output}
        is_guess = old.window_source in ("assumed", "learned")
        if setup.window and (setup.window != old.window or is_guess):
            limits |= {"window": setup.window, "window_source": "given"}
        return limits
    listed = lookup_model(model)
    window, max_output = setup.window, listed.max_output if listed else None
    source: WindowSource = "given"
    if model == old.model:
        max_output = old.max_output
        window = window or (old.window if old.window_source == "given" else None)
    if setup.endpoint:
        from context_lsp.providers.windows import is_local

        if is_local(setup.endpoint):
            listed = None
        if not window and (asked := await _ask(setup.endpoint, model, secrets, bool(listed))):
            window, source, max_output = asked[0], "endpoint", asked[1] or max_output
    if not window and listed:
        window, source = listed.window, "catalogue"
    if not window and assume:
        window, source = ASSUMED_WINDOW, "assumed"
    if not window:
        raise RequestFailedError(
            "unknownModel",
            f"The window of {model[:200]!r} is not known. Give `window`, or an `endpoint` that "
            "tells it.",
        )
    return {
        "model": model,
        "window": window,
        "window_source": source,
        "max_output": setup.max_output or max_output,
        "endpoint": setup.endpoint,
    }


def configured(
    old: StoredSetup, setup: Setup, limits: dict[str, Any], defaults: Json
) -> StoredSetup:
    new = replace(old, **limits, format=setup.format or old.format)
    if setup.title is not None:
        new = replace(new, title=setup.title)
    if setup.plan is not None:
        new = replace(new, plan=setup.plan)
    if setup.system_prompt is not None and setup.system_prompt != _system_prompt(old):
        new = replace(new, system_prompt=setup.system_prompt, native=None)
    if setup.instructions is not None:
        new = replace(new, instructions=tuple(setup.instructions))
    if setup.settings is not None:
        new = replace(new, settings=overlay(old.settings, to_builtins(setup.settings)))
    new = replace(new, tools=_tools(old.tools, setup, new.format))
    _check(new, defaults)
    return new


def with_request(config: StoredSetup, request: Request) -> StoredSetup:
    """Add what a whole request body holds to what the `Setup` beside it gave."""
    tools = (*formats.separate_mcp_tools(request.tools, config.format), *config.tools)
    return replace(config, native=request.native, tools=tools, options=request.options)


def change_to(old: StoredSetup, new: StoredSetup) -> Configured | None:
    sent = new.model, new.format, new.native, new.system_prompt, new.instructions, new.tools
    new = replace(new, stamp=crc32(encode(to_builtins(sent)).encode()))
    before = asdict(old)
    changes = {name: value for name, value in asdict(new).items() if value != before[name]}
    return Configured(to_builtins(changes)) if changes else None


def setup_of(config: StoredSetup, title: str) -> Setup:
    servers: dict[str, list[Json]] = {}
    for tool in config.tools:
        if tool.server is not None:
            servers.setdefault(tool.server, []).append(tool.raw)
    return convert(
        {
            "model": config.model,
            "format": config.format,
            "window": config.window,
            "maxOutput": config.max_output,
            "endpoint": config.endpoint,
            "title": title,
            "systemPrompt": _system_prompt(config),
            "instructions": config.instructions,
            "tools": [tool.raw for tool in config.tools if tool.server is None],
            "mcpTools": servers,
            "plan": config.plan,
            "settings": convert(config.settings, Settings),
        },
        Setup,
    )


async def _ask(
    endpoint: Endpoint, model: str, secrets: SecretSource, listed: bool
) -> tuple[int, int | None] | None:
    from context_lsp.providers.windows import ask_window

    try:
        limits = await ask_window(endpoint, model, secrets)
    except RequestFailedError:
        if not listed:
            raise
        return None
    return (limits.window, limits.max_output) if limits else None


def _system_prompt(config: StoredSetup) -> str:
    native = formats.system_texts(config.native) if config.native else []
    return "\n\n".join(filter(None, [*native, config.system_prompt]))


def _tools(old: Sequence[Tool], setup: Setup, format: str) -> tuple[Tool, ...]:
    system = [tool for tool in old if tool.server is None]
    mcp = [tool for tool in old if tool.server is not None]
    before = system + mcp
    if setup.tools is not None:
        system = _read(setup.tools, None, format, "tools")
    if setup.mcp_tools is not None:
        mcp = [
            tool
            for server, raws in setup.mcp_tools.items()
            for tool in _read(raws, server, format, f"mcpTools.{server}")
        ]
    # The same tools again keep their order, and so the provider's cache.
    return tuple(old if system + mcp == before else system + mcp)


def _read(raws: list[Json], server: str | None, format: str, where: str) -> list[Tool]:
    for index, raw in enumerate(raws):
        formats.read_tool(raw, f"{where}[{index}]")
    return [Tool(raw, server, format) for raw in raws]


def _check(config: StoredSetup, defaults: Json) -> None:
    policy = resolve(defaults, config.settings, os.environ)
    if policy.output_reserve and Budget.of(config.window, policy).block_at == 0:
        raise InvalidParamsError(
            "settings.outputReserve", f"leaves no room in a window of {config.window} tokens"
        )
    if policy.strategy == "chain":
        chain_limits(policy.chain, os.environ)
    if (summarizer := policy.summarizer) and summarizer.base_url:
        from context_lsp.providers.access import locate

        locate(Endpoint(provider="openai", base_url=summarizer.base_url), "settings.summarizer")
