"""Turns the text of a `.pipe` file into a syntax tree, and back. It knows nothing of names or types.

`use Add(n * 2)` is split by `tokens`, and `parser` builds a `syntax.Use` from them, with an `expression.Binary` as its
argument. Every node has a `source.Span`. Text that does not parse becomes a `diagnostic.Diagnostic`, worded by
`syntax_errors`. `format` writes a file in the standard style, `unparse` writes an expression, and `edits` changes
parts of a file. `user_cache` keeps the parser's tables, and the results of checks, between commands.
"""
