"""How many tokens a provider will count for a request, and how many its models accept."""

from context_lsp.counting.catalogue import ModelLimits, lookup_model
from context_lsp.counting.counter import Counter, Fixed, byte_limit, counter_for

__all__ = ["Counter", "Fixed", "ModelLimits", "byte_limit", "counter_for", "lookup_model"]
