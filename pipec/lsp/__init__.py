"""The language server: it turns the protocol's messages into the compiler's queries, and their answers back.

An edit reaches `server`, which updates the `documents` of the `session` and publishes `diagnostics`. A request such as
hover is a function in `features`, which asks the compiler's `ide/` and converts its `positions`.
"""
