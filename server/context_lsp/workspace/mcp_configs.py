"""The MCP servers that a workspace configures. Reading them starts nothing."""

import os
import re
import shlex
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import json5
from msgspec import Struct

from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.validation import read
from context_lsp.workspace.files import UnusableFileError, read_inside

CONFIG_FILES = (".vscode/mcp.json", ".mcp.json", ".cursor/mcp.json")

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")


class Launch(Struct, rename="camel"):
    type: str = ""
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float | bool | None] = {}
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    sandbox_enabled: bool = False

    @property
    def shown(self) -> str:
        """As it is written: a variable's value may be a key, and is never shown."""
        return shlex.join([self.command, *map(str, self.args)]) if self.command else self.url


class Configured(NamedTuple):
    """A server, or with no `launch` what is wrong with one or with its file."""

    name: str
    source: str
    launch: Launch | None
    error: str | None = None


class CannotStartError(Exception):
    """Its text says why, and holds no variable's value."""


def configured_servers(root: Path) -> Iterator[Configured]:
    for source in CONFIG_FILES:
        if not os.path.lexists(root / source):
            continue
        try:
            servers = _servers(read_inside(root, root / source))
        except UnusableFileError as error:
            yield Configured(source, source, None, f"{source} {error}.")
            continue
        for name, value in servers.items():
            try:
                launch = read(value, Launch, name)
                if not (launch.command or launch.url):
                    raise InvalidParamsError(name, "needs a `command` or a `url`")
            except InvalidParamsError as error:
                yield Configured(name, source, None, f"{source}: {error}.")
            else:
                yield Configured(name, source, launch)


def expanded(launch: Launch, root: Path) -> Launch:
    if launch.sandbox_enabled:
        raise CannotStartError("It asks for a sandbox, which context-lsp cannot give.")

    def expand(value: object) -> str:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return _VARIABLE.sub(lambda found: _value(found[1], root), text)

    env: dict[str, Any] = {}
    if launch.env_file:
        from dotenv import dotenv_values

        try:
            env |= dotenv_values(stream=StringIO(read_inside(root, root / expand(launch.env_file))))
        except UnusableFileError as error:
            raise CannotStartError(f"Its `envFile` {error}.") from None
    env |= {name: value if value is None else expand(value) for name, value in launch.env.items()}
    return Launch(
        type=launch.type,
        command=expand(launch.command),
        args=[expand(argument) for argument in launch.args],
        env={name: value for name, value in env.items() if value is not None},
        cwd=str(root / expand(launch.cwd)),
        url=expand(launch.url),
        headers={name: expand(value) for name, value in launch.headers.items()},
    )


def _servers(text: str) -> dict[str, Any]:
    try:
        value = json5.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^<string>:(\d+)", r"line \1:", str(error))
        raise UnusableFileError(f"is not valid JSON: {cause}") from None
    servers = value.get("servers", value.get("mcpServers", {})) if isinstance(value, dict) else None
    if not isinstance(servers, dict):
        raise UnusableFileError("must hold an object of servers, under `servers` or `mcpServers`")
    return servers


def _value(reference: str, root: Path) -> str:
    known = {
        "workspaceFolder": str(root),
        "workspaceFolderBasename": root.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    if reference in known:
        return known[reference]
    if reference.startswith("input:"):
        raise CannotStartError(
            f"It needs ${{{reference}}}, which only VS Code can ask for. Use ${{env:NAME}} there."
        )
    name, has_default, default = reference.removeprefix("env:").partition(":-")
    if value := os.environ.get(name):
        return value
    if has_default or name in os.environ:
        return default
    raise CannotStartError(f"It needs the environment variable {name}, which is not set.")
