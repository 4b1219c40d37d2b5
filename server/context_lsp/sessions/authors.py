"""Who writes a session's summaries, and backing off from a model that fails."""

from context_lsp.protocol.errors import RequestFailedError
from context_lsp.protocol.results import Notice, SummarizeParams, SummarizeResult, Trigger
from context_lsp.protocol.setup import SummarizerSettings
from context_lsp.sessions.host import Host
from context_lsp.sessions.session import Session
from context_lsp.summarizers.model import Model

_ASSUMED_OUTPUT = 4096
_LONGEST_REST = 64


class Authors:
    def __init__(self, session: Session, host: Host) -> None:
        self._session = session
        self._host = host
        self._remote: tuple[SummarizerSettings, Model] | None = None
        # Which summarizer failed, how often in a row, and for how many more compactions it rests.
        self._failed: tuple[SummarizerSettings | None, str] | None = None
        self._failures = 0
        self._resting = 0
        self._cause = ""

    @property
    def notices(self) -> list[Notice]:
        if not self._failures or self._failed != self._choice:
            return []
        message = f"The built-in summarizer is standing in. {self._cause}"
        return [Notice(code="summarizerFailed", message=message)]

    async def model(self, trigger: Trigger) -> Model | None:
        """`None` stands for the built-in summarizer."""
        settings = self._session.frame.policy.summarizer
        if trigger != "manual" and self._resting and self._failed == self._choice:
            self._resting -= 1
            return None
        if settings is None:
            return self._client_model(trigger) if self._host.can_summarize else None
        if settings.provider in ("builtin", "client"):
            return self._client_model(trigger) if settings.provider == "client" else None
        if self._remote is None or self._remote[0] != settings or trigger == "manual":
            from context_lsp.summarizers.remote import connect

            self._remote = settings, await connect(settings, self._host.secret)
        return self._remote[1]

    def succeeded(self) -> None:
        self._failures = self._resting = 0

    def failed(self, error: RequestFailedError) -> None:
        self._failures = self._failures + 1 if self._failed == self._choice else 1
        self._failed, self._cause = self._choice, str(error)
        self._resting = min(_LONGEST_REST, 2**self._failures)
        # The key may be what was wrong, so it is asked for again.
        self._remote = None

    @property
    def _choice(self) -> tuple[SummarizerSettings | None, str]:
        frame = self._session.frame
        return frame.policy.summarizer, frame.config.model

    def _client_model(self, trigger: Trigger) -> Model:
        from context_lsp.summarizers.client import client_model

        session, config = self._session, self._session.state.config

        async def ask(prompt: str, max_tokens: int) -> SummarizeResult:
            return await self._host.summarize(
                SummarizeParams(
                    session_id=session.id,
                    model=config.model,
                    trigger=trigger,
                    prompt=prompt,
                    max_tokens=max_tokens,
                )
            )

        window = int(config.window / max(1, session.scale_after_change.slope))
        max_output = config.max_output or _ASSUMED_OUTPUT
        return client_model(ask, "client", window, max_output, session.frame.counter)
