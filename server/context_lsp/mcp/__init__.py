"""The MCP server: recall and the breakdown, as tools for an agent."""
