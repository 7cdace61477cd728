"""Cron schedules: whether one is valid, and when it ticks.

cronsim gives the matching times on the wall clock, and this module turns each into moments. Mostly a wall-clock time is
one moment, but when the clocks change it is two or none:

- A schedule with a fixed hour, or with no zone, ticks at the first moment at which the clock shows that time or a later
  one. So a repeated hour ticks once, and the ticks of a skipped hour fall together at its end.
- Any other schedule ticks whenever the clock shows that time, so it keeps its pace through the change.
"""

import heapq
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from itertools import groupby

_ANY_TIME = datetime(2000, 1, 1)
_NICKNAMES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * SUN",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
}
# cronsim reads Sunday as 0, which would make `FRI-SUN` run backwards.
_RANGE_TO_SUNDAY = re.compile(r"\b(MON|TUE|WED|THU|FRI|SAT|[1-6])-(?:SUN|0)\b(?=\S*\s*$)", re.IGNORECASE)


def schedule_problem(schedule: str) -> str | None:
    from cronsim import CronSimError

    if meant := _NICKNAMES.get(schedule.strip().removeprefix("@").lower()):
        return f"write it as `{meant}`"
    try:
        return None if next(_wall_times(schedule, _ANY_TIME), None) else "no date matches it"
    except (CronSimError, ValueError) as error:
        return str(error).lower()


def zone_names() -> set[str]:
    from zoneinfo import available_timezones

    # `localtime` is the machine's own zone, and so is not the same everywhere.
    return available_timezones() - {"localtime"}


def zone_named(name: str | None) -> tzinfo | None:
    """None stands for the local zone, as it does in `datetime`."""
    from zoneinfo import ZoneInfo

    return None if name is None else ZoneInfo(name)


def next_tick(schedule: str, after: float, zone: str | None = None) -> float:
    return next(ticks(schedule, after, zone))


def ticks(schedule: str, after: float, zone: str | None = None) -> Iterator[float]:
    """The ticks of a valid schedule that are later than `after`, in order."""
    clock = zone_named(zone)
    start = _wall_time(after // 1, clock)
    if clock is None or not schedule.split()[-4].startswith("*"):
        moments: Iterator[float] = (_first_moment(wall, clock) for wall in _wall_times(schedule, start))
    else:
        # Within a repeated hour, the times that the clock has shown already may come again.
        start -= timedelta(seconds=abs(_moment(start, clock, fold=1) - _moment(start, clock, fold=0)))
        moments = heapq.merge(*(_moments(schedule, start, clock, fold) for fold in (0, 1)))
    return (moment for moment, _ in groupby(moments) if moment > after)


def _wall_times(schedule: str, after: datetime) -> Iterator[datetime]:
    from cronsim import CronSim

    return CronSim(_RANGE_TO_SUNDAY.sub(r"\1-7", schedule), after)


def _moments(schedule: str, after: datetime, clock: tzinfo, fold: int) -> Iterator[float]:
    for wall in _wall_times(schedule, after):
        if _wall_time(moment := _moment(wall, clock, fold), clock) == wall:
            yield moment


def _first_moment(wall: datetime, clock: tzinfo | None) -> float:
    while _wall_time(moment := _moment(wall, clock, fold=0), clock) != wall:
        wall = wall.replace(second=0) + timedelta(minutes=1)
    return moment


def _moment(wall: datetime, clock: tzinfo | None, fold: int) -> float:
    return wall.replace(tzinfo=clock, fold=fold).timestamp()


def _wall_time(moment: float, clock: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(moment, clock).replace(tzinfo=None, fold=0)
