"""The language server: message shapes, the connection, and thin handlers over the service."""
