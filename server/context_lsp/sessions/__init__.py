"""The service behind every front end: `Session` is the handle, and each verb is one file."""
