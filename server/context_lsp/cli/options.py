"""The options that say how to compact and who summarizes, for every command that compacts."""

from collections.abc import Callable, Mapping

import click

from context_lsp.cli.running import params_of
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import Settings

_PROVIDERS = ("builtin", "openai", "anthropic", "gemini", "ollama")
_OPTIONS = (
    click.option("--keep-turns", type=click.IntRange(0), help="Recent turns to keep whole (5)."),
    click.option("--strategy", type=click.Choice(["window", "chain"]), help="How to compact."),
    click.option("--summarizer", type=click.Choice(_PROVIDERS), help="Who writes the summary."),
    click.option("--summarizer-model", help="The model that writes it."),
    click.option("--summarizer-window", type=click.IntRange(1), help="That model's window."),
    click.option(
        "--summarizer-timeout",
        type=click.IntRange(1),
        metavar="SECONDS",
        help="How long to wait for each of its replies.",
    ),
    click.option("--base-url", help="Its server, if not the provider's own."),
    click.option("--api-key-env", help="The variable that holds its key, if not the usual one."),
)
_SUMMARIZER_FIELDS = {
    "summarizer": "provider",
    "summarizer_model": "model",
    "summarizer_window": "window",
    "summarizer_timeout": "timeout",
    "base_url": "baseUrl",
    "api_key_env": "apiKeyEnv",
}


def compaction_options(run: Callable[..., None]) -> Callable[..., None]:
    """The command takes them as `**choices`, for `settings_of`."""
    for option in reversed(_OPTIONS):
        run = option(run)
    return run


def settings_of(choices: Mapping[str, object]) -> Settings:
    summarizer = {
        field: choices[option]
        for option, field in _SUMMARIZER_FIELDS.items()
        if choices.get(option) is not None
    }
    if summarizer and "provider" not in summarizer:
        raise InvalidParamsError("--summarizer", "is needed with the other summarizer options")
    if summarizer.get("provider", "builtin") != "builtin" and "model" not in summarizer:
        raise InvalidParamsError("--summarizer-model", f"is needed for {summarizer['provider']}")
    return params_of(
        Settings,
        summarizer=summarizer or None,
        keepTurns=choices.get("keep_turns"),
        strategy=choices.get("strategy"),
    )
