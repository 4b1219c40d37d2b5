"""Entries, the log and its view, and budgets: values in, values out, no I/O."""
