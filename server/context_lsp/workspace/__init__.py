"""What a folder puts into an agent's requests: instruction files and MCP servers."""
