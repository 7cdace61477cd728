"""Each module here is a comparison: its `compare(scratch)` yields a `Ratio` for each row of the table."""
