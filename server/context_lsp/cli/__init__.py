"""The command line: its commands, and drawing in a terminal."""
