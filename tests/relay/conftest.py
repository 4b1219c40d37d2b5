from contextlib import ExitStack, closing

import pytest

import context_lsp
from tests.support.local import Local
from tests.support.scripted import Scripted


@pytest.fixture
def upstream():
    with Scripted() as provider:
        yield provider


@pytest.fixture
def start(upstream):
    """Starts a proxy before `upstream`, and gives its URL."""
    with ExitStack() as stack:
        yield lambda to=upstream.url, **options: stack.enter_context(
            context_lsp.proxy(to, **{"window": 100_000} | options)
        )


@pytest.fixture
def store(home):
    """Another server on the same store, as an editor's would be."""
    with closing(Local(home)) as local:
        yield local
