"""Choosing the schedules and the period of a backfill."""

from pathlib import Path

from pipec.api.catalogue import compile_served
from pipec.api.times import read_time
from pipec.filesystem import Loader, invalid
from pipec_grammar.diagnostic import listed
from pipec_runtime.triggers.backfill import Period


def periods_of(file: Path, pipeline: str, start: str, end: str, line: int | None) -> list[Period]:
    """One for each schedule of the file that runs the pipeline, or for the one on that line."""
    served = compile_served(file, Loader())
    schedules = [each for each in served.served_trigger if each.trigger.kind == "schedule"]
    periods = [
        Period(each, read_time(start, "--from", each.trigger.zone), read_time(end, "--to", each.trigger.zone))
        for each in schedules
        if each.trigger.pipeline == pipeline and line in (None, each.trigger.line)
    ]
    if not periods:
        has = listed(f"{each.trigger.pipeline} (line {each.trigger.line})" for each in schedules)
        place = "" if line is None else f" at line {line}"
        advice = f"its schedules run {has}" if has else "it has no `on schedule`"
        raise invalid(f"{served.name} has no schedule for `{pipeline}`{place}; {advice}")
    if any(each.start > each.end for each in periods):
        raise invalid(f"--from {start} is later than --to {end}")
    return periods
