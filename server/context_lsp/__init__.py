"""A language server that manages the context window of an LLM conversation."""
