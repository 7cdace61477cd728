"""Runs a process graph durably. Knows nothing of source text or terminals."""
