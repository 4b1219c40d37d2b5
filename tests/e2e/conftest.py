import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def programs():
    """Where install.sh puts them."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "context-lsp-e2e"
