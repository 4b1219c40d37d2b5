import pytest

from context_lsp.protocol.setup import Endpoint
from context_lsp.providers.access import authorize
from tests.support.editor import fails

SERVERS = {
    "vLLM": ("openai", {"/v1/models": {"data": [{"id": "m", "max_model_len": 7000}]}}),
    "OpenRouter": ("openai", {"/v1/models": {"data": [{"id": "m", "context_length": 7000}]}}),
    "llama.cpp": (
        "openai",
        {
            "/v1/models": {"data": [{"id": "x.gguf", "meta": {"n_ctx_train": 131_072}}]},
            "/props": {"default_generation_settings": {"n_ctx": 7000}},
        },
    ),
    "llama.cpp's router": (
        "openai",
        {
            "/v1/models": {"data": [{"id": "m"}, {"id": "other"}]},
            "/props": {"role": "router", "default_generation_settings": {"n_ctx": 0}},
            "/props?model=m": {"default_generation_settings": {"n_ctx": 7000}},
        },
    ),
    "LM Studio": (
        "openai",
        {
            "/v1/models": {"data": [{"id": "m"}]},
            "/props": {"error": "Unexpected endpoint or method."},
            "/api/v0/models": {
                "data": [{"id": "m", "max_context_length": 99_000, "loaded_context_length": 7000}]
            },
        },
    ),
    "Groq": ("openai", {"/v1/models": {"data": [{"id": "m", "context_window": 7000}]}}),
    "Mistral": (
        "openai",
        {"/v1/models": {"data": [{"id": "m-2", "aliases": ["m"], "max_context_length": 7000}]}},
    ),
    "Together": ("openai", {"/v1/models": [{"id": "m", "context_length": 7000}]}),
    "Ollama": ("ollama", {"/api/ps": {"models": [{"name": "m:latest", "context_length": 7000}]}}),
    "Anthropic": ("anthropic", {"/v1/models/m": {"id": "m", "max_input_tokens": 7000}}),
    "Gemini": ("gemini", {"/v1beta/models/m": {"name": "models/m", "inputTokenLimit": 7000}}),
}


@pytest.mark.parametrize("server", SERVERS)
async def test_the_endpoint_tells_the_window(editor, provider, server):
    name, routes = SERVERS[server]
    provider.routes(routes)
    endpoint = {"provider": name, "baseUrl": provider.url + "/v1" * (name == "openai")}
    assert (await editor.call("measure", model="m", endpoint=endpoint))["window"] == 7000


async def test_a_local_servers_window_never_comes_from_the_catalogue(editor, provider):
    with fails("unknownModel"):
        endpoint = {"provider": "openai", "baseUrl": provider.url}
        await editor.call("measure", model="gpt-4o", endpoint=endpoint)


async def test_a_providers_key_is_not_sent_to_another_host(monkeypatch):
    async def no_secret(provider, base_url):
        return None

    monkeypatch.setenv("OPENAI_API_KEY", "sk-own")
    elsewhere = Endpoint(provider="openai", base_url="https://models.example.test/v1")
    assert (await authorize(elsewhere, no_secret, "endpoint")).headers == {}
