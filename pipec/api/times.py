"""Times as people give them to a command, a route or a function."""

import time
from contextlib import suppress
from datetime import date, datetime, timedelta

from pipec.filesystem import invalid
from pipec_grammar.literals import parse_duration
from pipec_model.schedules import zone_named
from pipec_model.values.data import quoted


def read_time(given: str | date | timedelta, what: str, zone: str | None = None) -> float:
    """ISO 8601, `now`, or a duration, for that long ago. A time with no offset is in `zone`, or else is local."""
    if isinstance(given, timedelta):
        return time.time() - given.total_seconds()
    with suppress(ValueError, OverflowError):
        moment = given if isinstance(given, datetime) else datetime.fromisoformat(str(given))
        seconds = moment.replace(tzinfo=moment.tzinfo or zone_named(zone)).timestamp()
        # Ticks are worked out around it, and that must stay within the years that Python has.
        if 1000 <= moment.year <= 9000:
            return seconds
    with suppress(ValueError):
        return time.time() - (0 if given == "now" else parse_duration(str(given)))
    forms = "2026-03-01, 2026-03-01T02:00:00Z, `now`, or `7d` for that long ago"
    raise invalid(f"{what}: {quoted(str(given))} is not a time; write {forms}")
