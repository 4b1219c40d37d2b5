"""A language server that manages the context window of an LLM conversation."""

__version__ = "0.1.0"
