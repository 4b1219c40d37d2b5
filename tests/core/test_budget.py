import pytest

from context_lsp.core.budget import Budget
from context_lsp.core.settings import EffectiveSettings


@pytest.mark.parametrize(
    ("window", "settings", "compact_at", "block_at"),
    [
        (200_000, {}, 160_000, 190_000),
        (32_000, {}, 25_600, 28_000),
        (4096, {}, 3276, 3584),
        (100_000, {"output_reserve": 32_000}, 63_000, 68_000),
        (100, {"compact_threshold": 0.29}, 29, 88),
    ],
)
def test_thresholds(window, settings, compact_at, block_at):
    assert Budget.of(window, EffectiveSettings(**settings)) == Budget(window, block_at, compact_at)
