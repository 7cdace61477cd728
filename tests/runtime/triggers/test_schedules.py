"""Ticks that are due, missed, caught up and backfilled. The tests give the time."""

import random
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import pytest

import pipec
from driving import here
from pipec.api.backfill import periods_of
from pipec.api.triggers import list_triggers, switch_triggers
from pipec_model.schedules import ticks
from pipec_runtime.driver.attempt import Host
from pipec_runtime.options import Options
from pipec_runtime.store import events, run_events
from pipec_runtime.triggers import queues
from pipec_runtime.triggers.backfill import run_tick, ticks_to_fill
from pipec_runtime.triggers.schedule import MAX_MISSED, Schedule

HOUR = 3600
NOON = datetime.fromisoformat("2026-06-01T12:00Z").timestamp()
HOURLY = 'on schedule "0 * * * *" zone "UTC" {} run Log with word = event.time {}\n'


def hours(found):
    return [round((each.time - NOON) / HOUR) for each in found]


@pytest.mark.parametrize("schedule", ["30 2 * * *", "*/20 * * * *"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Oslo", "2026-03-29"),
        ("Europe/Oslo", "2026-10-25"),
        ("America/New_York", "2026-03-08"),
        ("America/New_York", "2026-11-01"),
        ("Australia/Lord_Howe", "2026-04-04"),
        ("Australia/Lord_Howe", "2026-10-03"),
    ],
)
def test_each_tick_is_queued_once_however_often_the_server_restarts(rig, schedule, zone, day):
    chance, start = random.Random(day), datetime.fromisoformat(f"{day}T00:00Z").timestamp() - HOUR
    (queue,) = rig.serve(f'on schedule "{schedule}" zone "{zone}" catchup 1d run Log with word = event.time', start)
    now, served = start, Schedule(queue, start)
    while now < start + 24 * HOUR:
        now += chance.uniform(1, HOUR)
        served = Schedule(queue, now) if chance.random() < 0.4 else served
        served.turn(now)
    due = list(takewhile(lambda tick: tick <= now, ticks(schedule, start, zone)))
    assert due and [each.time for each in rig.queued(queue)] == due


def test_only_ticks_within_catchup_run_and_the_others_are_announced(rig):
    queue, alert = rig.serve(
        HOURLY.format("catchup 2h", "overlap drop") + 'on missed Log run Picky with word = ""', NOON
    )
    Schedule(queue, NOON + 4.5 * HOUR).turn(NOON + 4.5 * HOUR)
    assert rig.statuses(queue) == ["missed", "missed", "queued", "queued"]
    assert hours(rig.queued(queue)) == [3, 4]
    told = list(iter(lambda: run_events.take_oldest(rig.store, alert.id), None))
    assert hours(told) == [1, 2]
    assert (told[0].data["run_id"], told[0].data["error"]["code"]) == (None, "tick_missed")


def test_a_long_outage_leaves_a_short_history(rig):
    (queue,) = rig.serve('on schedule "* * * * * *" run Log with word = event.time', NOON)
    Schedule(queue, NOON + 10**8).turn(NOON + 10**8)
    assert rig.statuses(queue) == ["missed"] * (MAX_MISSED + 1) and len(rig.log) == 1


def test_ticks_to_catch_up_wait_for_room(rig, monkeypatch):
    monkeypatch.setattr(queues, "MAX_QUEUED", 2)
    (queue,) = rig.serve(HOURLY.format("catchup 1d", "overlap restart"), NOON)
    served = Schedule(queue, now := NOON + 3.5 * HOUR)
    served.turn(now)
    assert hours(rig.queued(queue)) == [1, 2]
    events.empty(rig.store, queue.id, "taken")
    served.turn(now)
    assert hours(rig.queued(queue)) == [3]


def test_caught_up_ticks_run_one_at_a_time(rig):
    (queue,) = rig.serve('on schedule "0 * * * *" catchup 1d run Asking overlap parallel', NOON)
    Schedule(queue, NOON + 3.5 * HOUR).turn(NOON + 3.5 * HOUR)
    assert [each.status for each in queue.advance().values()] == ["started"]


def test_the_ticks_of_a_trigger_that_was_off_are_not_caught_up(rig):
    first, second = rig.serve(HOURLY.format("catchup 3650d", "") * 2, NOON)
    main, line = Path("main.pipe"), first.served_trigger.trigger.line
    switch_triggers(here(), main, False)
    switch_triggers(here(), main, True, line)
    assert [each.on for each in list_triggers(here(), main).triggers] == [True, False]
    for queue in first, second:
        Schedule(queue, NOON + 5 * HOUR).turn(NOON + 5 * HOUR)
        assert rig.history(queue) == []


def backfill(rig, start, end, pipeline="Log", again=False, **options):
    periods = periods_of(Path("main.pipe"), pipeline, start, end, None)
    return [
        tick.skipped or run_tick(rig.store, tick, Options(**options), Host()).status
        for tick in ticks_to_fill(rig.store, periods, again=again)
    ]


def test_a_backfill_remembers_ticks_whose_runs_are_cleared(rig):
    rig.serve(
        'on schedule "0 0 * * *" zone "Asia/Tokyo" when !event.time.contains("-02T") run Log with word = event.time'
    )
    assert backfill(rig, "2026-06-01", "2026-06-04", runs_keep=1) == ["completed", "`when` does not hold", "completed"]
    assert backfill(rig, "2026-05-31", "2026-06-02") == ["completed", "it has a completed run"]
    assert backfill(rig, "2026-06-01", "2026-06-02", again=True) == ["completed"]
    assert "due at 2026-06-01T00:00:00.000+09:00, backfilled by" in pipec.runs(limit=1)[0].started_by


def test_a_server_does_not_repeat_what_a_backfill_has_run(rig):
    (queue,) = rig.serve(HOURLY.format("catchup 1d", ""), NOON)
    Schedule(queue, NOON + 1.5 * HOUR).turn(NOON + 1.5 * HOUR)
    assert backfill(rig, "2026-06-01T13:00", "2026-06-01T13:30") == ["completed"]
    assert [each.status for each in queue.advance().values()] == ["ignored"]


def test_a_waiting_tick_gets_no_second_run(rig):
    rig.serve('on schedule "0 0 * * *" run Asking')
    assert backfill(rig, "2026-06-01", "2026-06-02", "Asking") == backfill(rig, "2026-06-01", "2026-06-02", "Asking")
    assert [run.status for run in pipec.runs()] == ["waiting"]


def test_the_command_stops_at_a_failure_and_goes_on_from_there(rig, project):
    rig.serve('on schedule "0 0 * * *" run Picky with word = event.time.contains("-02T") ? "bad" : "good"')
    command = "backfill", "main.pipe", "Picky", "--from", "2026-06-01", "--to", "2026-06-04"
    assert project.command(*command).returncode == 1
    assert [run.status for run in pipec.runs()] == ["failed", "completed"]
    assert [each["status"] for each in project.json(*command, "--dry-run")["ticks"]] == ["skipped", "run", "run"]


@pytest.mark.parametrize(
    ("pipeline", "start", "message"),
    [("Picky", "2026-01-01", "no schedule for `Picky`"), ("Log", "01/02/2026", "not a time"), ("Log", "now", "later")],
)
def test_a_backfill_is_refused_with_the_cause(rig, pipeline, start, message):
    rig.serve(HOURLY.format("", ""))
    with pytest.raises(pipec.PipecError, match=message):
        backfill(rig, start, "1d", pipeline)
