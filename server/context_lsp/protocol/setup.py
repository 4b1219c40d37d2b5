"""How a client describes a session, in the protocol's own shapes."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from context_lsp.protocol.wire import Count, Json, Name, Positive, Share, Wire

FormatName = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
Provider = Literal["openai", "anthropic", "gemini", "ollama"]


class Endpoint(Wire, kw_only=True):
    provider: Provider
    base_url: str | None = None
    api_key_env: str | None = None


class SummarizerSettings(Wire, kw_only=True):
    provider: Literal["builtin", "client", "openai", "anthropic", "gemini", "ollama"]
    model: Name | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    window: Positive | None = None
    # Seconds to wait for each reply.
    timeout: Positive | None = None

    def __post_init__(self) -> None:
        if self.provider not in ("builtin", "client") and self.model is None:
            raise ValueError(f"the provider `{self.provider}` needs a `model`")


class ChainSettings(Wire, kw_only=True):
    profile: Literal["agent", "assistant"] | UnsetType | None = UNSET
    keep_qa_sections: Positive | UnsetType | None = UNSET
    preserve_last: bool | UnsetType | None = UNSET
    last_sec_bytes: Positive | UnsetType | None = UNSET
    max_bp_bytes: Positive | UnsetType | None = UNSET
    max_qa_sections: Positive | UnsetType | None = UNSET
    max_qa_bytes: Positive | UnsetType | None = UNSET
    use_qa: bool | UnsetType | None = UNSET
    sum_msg_human_in_qa: bool | UnsetType | None = UNSET


class Settings(Wire, kw_only=True):
    """Overrides. A key that is left out keeps its value, and `null` resets it."""

    auto_compact: bool | UnsetType | None = UNSET
    compact_threshold: Share | UnsetType | None = UNSET
    block_threshold: Share | UnsetType | None = UNSET
    output_reserve: Count | UnsetType | None = UNSET
    keep_turns: Count | UnsetType | None = UNSET
    summary_role: Literal["user", "system"] | UnsetType | None = UNSET
    large_output_bytes: Count | UnsetType | None = UNSET
    recall_tool: bool | UnsetType | None = UNSET
    cache_marks: bool | UnsetType | None = UNSET
    strategy: Literal["window", "chain"] | UnsetType | None = UNSET
    chain: ChainSettings | UnsetType | None = UNSET
    summarizer: SummarizerSettings | UnsetType | None = UNSET


class Instruction(Wire, kw_only=True):
    name: str
    text: str


class Setup(Wire, kw_only=True):
    model: Name | None = None
    format: FormatName | None = None
    window: Positive | None = None
    max_output: Positive | None = None
    endpoint: Endpoint | None = None
    title: str | None = None
    agent: str | None = None
    folder: str | None = None
    conversation: str | None = None
    system_prompt: str | None = None
    instructions: list[Instruction] | None = None
    tools: list[Json] | None = None
    mcp_tools: dict[str, list[Json]] | None = None
    plan: str | None = None
    settings: Settings | None = None


class Rejected(Wire, kw_only=True):
    """A provider's error for a prepared body. One that came inside a stream has no status."""

    status: int | None = None
    body: Any
    prepare_id: str | None = None
