"""One attempt of a run: the loop that commits the scheduler's instructions, then acts on them."""
