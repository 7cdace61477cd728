"""Diagnostics, runs and graphs as text or pictures. Each module takes the API's data, and gives lines or a document.

Users' text passes through `text.harmless` or a `Paint`, so that a terminal shows it and does not obey it. For example,
`failures.failure_lines` turns a `Failure` into the lines that a command prints when a step fails.
"""
