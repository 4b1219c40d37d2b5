"""The models that write summaries: one at a provider, or the client's own."""
