"""How each provider is asked for a summary."""
