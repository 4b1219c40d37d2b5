"""The protocol's shapes and errors, and its one table of methods."""
