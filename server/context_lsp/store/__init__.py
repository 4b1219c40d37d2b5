"""What is kept on disk: the logs in SQLite, and each session's folder of files."""
