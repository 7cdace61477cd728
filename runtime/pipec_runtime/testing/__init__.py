"""Running `test` blocks."""
