"""Ticks, against a clock that is read minute by minute across each change of the clocks."""

from datetime import UTC, datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from pipec_model.schedules import next_tick, schedule_problem, ticks

# Among them are a change of half an hour, changes at midnight, and one of two hours.
CHANGES = {
    "Europe/Oslo": ("2026-03-29T01:00", "2026-10-25T01:00"),
    "America/New_York": ("2026-03-08T07:00", "2026-11-01T06:00"),
    "Australia/Lord_Howe": ("2026-10-03T15:30", "2026-04-04T15:00"),
    "America/Santiago": ("2026-09-06T04:00", "2026-04-05T03:00"),
    "Antarctica/Troll": ("2026-03-29T01:00", "2026-10-25T01:00"),
}
DAY = 86400


def around_each_change(test):
    cases = [(zone, moment) for zone, moments in CHANGES.items() for moment in moments]
    return pytest.mark.parametrize(("zone", "change"), cases)(test)


def clock(zone, change):
    middle = int(datetime.fromisoformat(change).replace(tzinfo=UTC).timestamp())
    shown = {each: datetime.fromtimestamp(each, ZoneInfo(zone)) for each in range(middle - DAY, middle + DAY, 60)}
    assert shown[middle - 60].utcoffset() != shown[middle].utcoffset()
    return shown


def ticks_on(shown, schedule, zone):
    end = max(shown)
    found = list(takewhile(lambda tick: tick <= end, ticks(schedule, min(shown) - 1, zone)))
    # A server asks afresh after each tick, and after each restart.
    assert [next_tick(schedule, tick + 0.5, zone) for tick in found[:-1]] == found[1:]
    return found


@around_each_change
def test_a_schedule_with_no_fixed_hour_keeps_ticking(zone, change):
    shown = clock(zone, change)
    assert ticks_on(shown, "*/15 * * * *", zone) == [each for each, wall in shown.items() if wall.minute % 15 == 0]
    every_other_hour = [each for each, wall in shown.items() if (wall.minute, wall.hour % 2) == (10, 0)]
    assert ticks_on(shown, "10 */2 * * *", zone) == every_other_hour


@around_each_change
@pytest.mark.parametrize("hour", [0, 1, 2, 23])
def test_a_fixed_hour_ticks_once_each_day(zone, change, hour):
    shown = clock(zone, change)
    walls = {each: wall.replace(tzinfo=None) for each, wall in shown.items()}
    due = {wall.replace(hour=hour, minute=20) for wall in walls.values()}
    due = sorted(each for each in due if min(walls.values()) <= each <= max(walls.values()))
    expected = [min(each for each, wall in walls.items() if wall >= time) for time in due]
    assert ticks_on(shown, f"20 {hour} * * *", zone) == ticks_on(shown, f"0 20 {hour} * * *", zone) == expected


@pytest.mark.parametrize(("days", "expected"), [("FRI-SUN", "567"), ("mon-sun", "123"), ("3,6-0", "367")])
def test_a_range_of_days_may_end_on_sunday(days, expected):
    monday = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
    assert schedule_problem(f"0 9 * * {days}") is None
    found = islice(ticks(f"0 9 * * {days}", monday, "UTC"), 3)
    assert "".join(str(datetime.fromtimestamp(tick, UTC).isoweekday()) for tick in found) == expected


def test_other_ranges_may_not_run_backwards():
    assert schedule_problem("0 5-0 * * *") == "bad hour"
