"""The language server: it turns the protocol's messages into the compiler's queries, and their answers back."""
