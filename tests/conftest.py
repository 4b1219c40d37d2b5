import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A developer's own keys and settings must not reach the product under test.
AMBIENT_PREFIXES = (
    "OPENAI_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_API_",
    "OLLAMA_",
    "COPILOT_",
    "SUMMARIZER_",
    "ASSISTANT_SUMMARIZER_",
)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the fault tests at full length")


def pytest_collection_modifyitems(config, items):
    if os.environ.get("CONTEXT_LSP_CORPUS"):
        return
    needing = [item for item in items if "corpus" in item.fixturenames]
    config.hook.pytest_deselected(items=needing)
    items[:] = [item for item in items if "corpus" not in item.fixturenames]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The data folder of this test alone."""
    for name in [name for name in os.environ if name.startswith(AMBIENT_PREFIXES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CONTEXT_LSP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def corpus():
    """Real transcripts, logs and recordings. Tests that use it run only where it is given."""
    return Path(os.environ["CONTEXT_LSP_CORPUS"]).resolve(strict=True)


@pytest.fixture
def long_run(request):
    return request.config.getoption("--long")
