"""What a dry run found, for people."""

from collections import Counter

from pipec.render.text import Paint, Style, harmless, table
from pipec_runtime.dry_run.predictions import DryRun

_COLOURS: dict[str, Style] = {"run": "yellow", "reuse": "green", "unknown": "dim"}


def dry_run_lines(found: DryRun, paint: Paint) -> list[str]:
    counts = Counter(step.plan for step in found.steps)
    rows = [
        (paint(step.plan, _COLOURS[step.plan]), harmless(step.id), harmless(step.why.replace("\n  ", "; ")))
        for step in found.steps
    ]
    return [*table(rows), f"{counts['run']:,} to run, {counts['reuse']:,} to reuse, {counts['unknown']:,} unknown."]
