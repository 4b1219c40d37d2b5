"""Other agents' saved sessions: finding them, and reading them as conversations."""
