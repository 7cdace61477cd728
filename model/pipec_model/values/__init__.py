"""Types, and the data, expressions and templates that have them."""
