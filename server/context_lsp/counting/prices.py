"""List prices, and the cost of a call at them."""

from typing import NamedTuple

from context_lsp.core.usage import Usage


class Tier(NamedTuple):
    """US dollars a million tokens, for the whole of a call whose input is over `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_hour: float


class Prices(NamedTuple):
    tiers: tuple[Tier, ...]

    @classmethod
    def parse(cls, text: str) -> "Prices":
        rows = (tier.split(",") for tier in text.split(";"))
        return cls(tuple(Tier(int(above), *map(float, rates)) for above, *rates in rows))

    def __str__(self) -> str:
        return ";".join(",".join(f"{figure:.8g}" for figure in tier) for tier in self.tiers)

    def tier(self, input_tokens: int) -> Tier:
        return next((t for t in reversed(self.tiers) if input_tokens > t.above), self.tiers[0])

    def cost(self, usage: Usage) -> float:
        """In US dollars."""
        tier = self.tier(usage.input)
        read, written = usage.cache_read or 0, usage.cache_write or 0
        for_an_hour = min(written, usage.cache_write_hour or 0)
        return (
            max(0, usage.input - read - written) * tier.input
            + read * tier.cache_read
            + (written - for_an_hour) * tier.cache_write
            + for_an_hour * tier.cache_write_hour
            + (usage.output or 0) * tier.output
        ) / 1e6
