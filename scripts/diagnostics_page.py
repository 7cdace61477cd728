"""Prints docs/diagnostics.md, from the explanations that lie beside the checks."""

from pathlib import Path

from pipec.api.explaining import explanations

INTRODUCTION = """\
<!-- Made by `python scripts/diagnostics_page.py > docs/diagnostics.md`. Edit the CODE.md beside the check instead. -->

# Diagnostics

Each code leads to an explanation with a wrong and a right example. `pipec explain CODE` prints the same.
Codes and names never change.

An error stops `build` and `run`. A warning fails only `check --strict`, and an info fails nothing. You can
[allow](language.md#allowing-a-warning) those two.

| Code | Name | Severity | Meaning |
|---|---|---|---|"""

root = Path(__file__).resolve().parents[1]
print(INTRODUCTION)
for each in explanations():
    link = f"../{each.path.relative_to(root)}"
    print(f"| [{each.code}]({link}) | `{each.name}` | {each.severity} | {each.summary} |")
