"""The window strategy: recent turns stay, and all before them becomes one document."""
