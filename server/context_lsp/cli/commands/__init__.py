"""One module a command, which holds a Click command of the same name."""
