"""What a history holds: the user's words, calls and their files, and names."""
