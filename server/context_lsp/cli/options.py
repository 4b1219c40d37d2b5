"""The options that say how to compact and who summarizes, for every command that compacts."""

from collections.abc import Callable

import click

from context_lsp.summarizers.choices import settings_of

__all__ = ["compaction_options", "settings_of"]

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


def compaction_options(run: Callable[..., None]) -> Callable[..., None]:
    """The command takes them as `**choices`, for `settings_of`."""
    for option in reversed(_OPTIONS):
        run = option(run)
    return run
