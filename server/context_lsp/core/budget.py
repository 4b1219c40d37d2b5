"""The arithmetic of a window."""

from fractions import Fraction
from math import floor

from msgspec import Struct

from context_lsp.core.settings import EffectiveSettings

_SHORTEST_ANSWER = 1024


class Budget(Struct, frozen=True):
    window: int
    block_at: int
    compact_at: int

    @classmethod
    def of(cls, window: int, settings: EffectiveSettings, thinking: int = 0) -> "Budget":
        """`thinking` is the budget for it that the request sets."""
        twentieth = Fraction(window, 20)
        reserve = settings.output_reserve
        if reserve is None:
            reserve = floor(max(twentieth, min(Fraction(4096), Fraction(window, 8))))
        if thinking:
            # Providers refuse an allowance that leaves no room for an answer after the thinking.
            reserve = max(reserve, min(thinking + _SHORTEST_ANSWER, window // 2))
        block_at = min(_share(settings.block_threshold, window), window - reserve)
        compact_at = min(_share(settings.compact_threshold, window), floor(block_at - twentieth))
        return cls(window, max(0, block_at), max(0, compact_at))

    def free_space(self, used: int) -> int:
        return max(0, self.block_at - used)

    def buffer(self, used: int) -> int:
        return max(0, self.window - used - self.free_space(used))

    def output_room(self, used: int) -> int:
        """Many servers add the allowance to their own count, which may be a little above ours."""
        room = self.window - used
        margin = used // 20 + 64
        return max(room - margin, min(room, self.window - self.block_at))

    def default_target(self, fixed: int) -> int:
        """Where compaction aims: the fixed parts, and 30% of the room that they leave."""
        return fixed + max(0, self.block_at - fixed) * 3 // 10


def _share(threshold: float, window: int) -> int:
    # In binary floating point, 0.29 * 100 rounds down to 28.
    return floor(Fraction(str(threshold)) * window)
