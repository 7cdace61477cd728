"""Prints docs/diagnostics.md, from the explanations that lie beside the checks."""

from pipec.api.explaining import explanations

INTRODUCTION = """\
<!-- Made by `python scripts/diagnostics_page.py > docs/diagnostics.md`. Edit the CODE.md beside the check instead. -->

# Diagnostics

Codes and names never change. `pipec explain` takes either, and prints the same text as this page. An error stops
`build` and `run`, a warning fails only `check --strict`, and an info fails nothing. Those two can be
[allowed](language.md#allowing-a-warning).

| Code | Name | Severity | Meaning |
|---|---|---|---|"""

print(INTRODUCTION)
for each in explanations():
    print(f"| [{each.code}](#{each.code.lower()}) | `{each.name}` | {each.severity} | {each.summary} |")
for each in explanations():
    print(f"\n## {each.code}\n\n`{each.name}` ({each.severity}): {each.summary}\n\n{each.details}", end="")
