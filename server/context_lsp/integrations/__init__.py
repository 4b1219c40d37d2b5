"""What goes into each agent: how to launch it, what to install in it, and what its hooks call."""
