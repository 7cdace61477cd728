"""What the compiler and the runtime agree on: values and the process graph."""
