"""The one checker, for sources and graphs alike. It reports mistakes, and fills in the IR that a reader began.

`Context` holds what the checks of one file share, and `Scope` what one definition's expressions can see. The passes go
from what is referred to towards what refers to it: constants, types, state, headers, bodies, calls, pipelines, triggers
and tests. For `task A(n: Int) -> Int { return n + 1 }`, `headers` types the ports, `tasks` goes through the statements,
and `results` checks the `return`. What fails to check gets the type `UNKNOWN`, which fits everything, so that one
mistake is reported once. Each code is declared beside its check, with its explanation in a Markdown file.
"""
