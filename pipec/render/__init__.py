"""Diagnostics and runs as text for people."""
