"""Steps' files."""
