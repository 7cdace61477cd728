"""CEL expressions: their functions, checker and evaluator.

`functions` holds each function's signatures and code in one table. For `price * 2`, `check` finds the signature for two
`Float`s, after `literals` has made the 2 one. `evaluate` compiles the same tree to a closure that calls `operations`.
"""
