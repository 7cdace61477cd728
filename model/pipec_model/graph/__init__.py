"""The JSON process graph, and the stages and code that it names."""
