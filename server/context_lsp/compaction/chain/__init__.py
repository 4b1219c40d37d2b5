"""The chain strategy: small summaries after every step."""
