"""Wording that the messages of several layers share."""


def counted(count: int, thing: str) -> str:
    """As in 1 call, or 1,200 calls."""
    return f"{count:,} {thing}{'s' * (count != 1)}"
