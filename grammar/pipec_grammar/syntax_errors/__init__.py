"""Words a syntax error, from the `ErrorContext` in which the parser stopped.

For `return a and b`, `explain` tries each function of `typos` and `other_languages` in turn, and one of them offers
`&&`. If the parser found an edit that mends the text, such as a missing comma, `repairs` words that. Otherwise
`explain` says what was expected and what was found.
"""
