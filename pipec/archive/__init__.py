"""A source or graph with all that it needs, as one zip file."""
