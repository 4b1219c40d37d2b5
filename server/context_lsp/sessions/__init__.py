"""The one service that both front ends call, and the life of a session behind it."""
