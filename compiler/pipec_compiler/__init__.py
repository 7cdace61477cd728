"""From source text to diagnostics and a process graph. Runs nothing."""
