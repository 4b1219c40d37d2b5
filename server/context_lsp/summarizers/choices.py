"""Settings from flat options, as the command line and `context_lsp.proxy` take them."""

from collections.abc import Mapping

from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.setup import Settings
from context_lsp.protocol.validation import read

_SUMMARIZER_FIELDS = {
    "summarizer": "provider",
    "summarizer_model": "model",
    "summarizer_window": "window",
    "summarizer_timeout": "timeout",
    "base_url": "baseUrl",
    "api_key_env": "apiKeyEnv",
}
CHOICES = ("keep_turns", "strategy", *_SUMMARIZER_FIELDS)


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
    given = {
        "summarizer": summarizer or None,
        "keepTurns": choices.get("keep_turns"),
        "strategy": choices.get("strategy"),
    }
    return read({key: value for key, value in given.items() if value is not None}, Settings)
