"""Cron schedules, in local time.

The ticks are worked out on the wall clock, and each is then given the first moment at which the clock shows that time
or a later one. So a repeated hour ticks once, and the ticks of a skipped hour fall together at its end.
"""

from datetime import datetime, timedelta

_ANY_TIME = datetime(2000, 1, 1)
_NICKNAMES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * SUN",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
}


def schedule_problem(schedule: str) -> str | None:
    from cronsim import CronSim, CronSimError

    if meant := _NICKNAMES.get(schedule.strip().removeprefix("@").lower()):
        return f"write it as `{meant}`"
    try:
        return None if next(CronSim(schedule, _ANY_TIME), None) else "no date matches it"
    except (CronSimError, ValueError) as error:
        return str(error).lower()


def next_tick(schedule: str, after: float) -> float:
    """The first tick of a sound schedule that is later than `after`."""
    from cronsim import CronSim

    moments = map(_first_moment, CronSim(schedule, datetime.fromtimestamp(int(after)).replace(fold=0)))
    return next(moment for moment in moments if moment > after)


def _first_moment(wall: datetime) -> float:
    while datetime.fromtimestamp(wall.timestamp()) != wall:
        wall = wall.replace(second=0) + timedelta(minutes=1)
    return wall.timestamp()
