"""What one try of a step is made of, wherever it runs: its job, arguments, log and result."""
