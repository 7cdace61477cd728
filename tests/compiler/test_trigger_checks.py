import os
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipec
from pipec_model.schedules import next_tick

BASE = """
persistent state level: Int = 0
state passing: Int = 0
task Note(n: Int) -> Int { return n }
pipeline Log(n: Int) { use input -> Note }
"""


@pytest.mark.parametrize(
    ("trigger", "codes"),
    [
        ("on change state.level run Log with n = event.data overlap restart", []),
        ('on message "m" run Log with n = event.data.count', []),
        ('on schedule "0 0 29 2 *" run Log with n = size(event.time)', []),
        ('on schedule "daily" run Log with n = 1', ["S0010"]),
        ('on schedule "0 0 30 2 *" run Log with n = 1', ["S0010"]),
        ('on schedule "0 0 */31 2 MON#5" run Log with n = 1', ["S0010"]),
        ('on message "" run Log with n = 1', ["S0005"]),
        ('on message "m" run Lag with n = 1', ["S0003"]),
        ('on message "m" run Note with n = 1', ["S0003"]),
        ('on message "m" run Log', ["S0007"]),
        ('on message "m" run Log with n = event.time', ["S0004"]),
        ('on message "m" run Log with n = state.level', ["S0003"]),
        ('on message "m" run Log with n = 1 overlap skip', ["S0003"]),
        ("on change state.levle run Log with n = event.data", ["S0003"]),
        ("on change flow.level run Log with n = 1", ["S0003"]),
        ("on change state.passing run Log with n = 1", ["S0005"]),
        ("on change state.level run Log with n = event.data.count", ["S0003"]),
        ('on schedule "0 2 * * FRI-SUN" zone "Europe/Oslo" catchup 7d run Log with n = 1', []),
        ('on schedule "0 2 * * *" zone "Oslo" run Log with n = 1', ["S0003"]),
        ('on schedule "0 2 * * *" zone "../UTC" run Log with n = 1', ["S0003"]),
        ('on webhook "w" secret "KEY" when event.data.paid key event.data.id run Log with n = event.data.n', []),
        ('on webhook "a/b" secret "KEY" run Log with n = 1', ["S0005"]),
        ('on webhook "w" secret "hunter 2" run Log with n = 1', ["S0005"]),
        ('on message "m" when event.time run Log with n = 1', ["S0004"]),
        ('on message "m" key state.level run Log with n = 1', ["S0003"]),
        ('on file "../in/**/*.csv" settle 1s run Log with n = 1', []),
        ('on file "in/*.csv" run Log with n = event.data', ["S0004"]),
        ('on file "in/" run Log with n = 1', ["S0010"]),
        ('on file "in/*.{csv,tsv}" run Log with n = 1', ["S0010"]),
        ("on failed Log when event.data.question == null run Log with n = event.data.error.attempts", []),
        ("on completed Log when event.data.run_id != null run Log with n = size(event.data.pipeline)", []),
        ("on failed Log run Log with n = event.data.attempts", ["S0003"]),
        ("on missed Lag run Log with n = 1", ["S0003"]),
        ("on waiting Note run Log with n = 1", ["S0003"]),
    ],
)
def test_each_mistake_is_reported_once(project, trigger, codes):
    assert [found.code for found in pipec.check(project.write("main.pipe", BASE + trigger))] == codes


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({}, []),
        ({"kind": "change", "subject": "level"}, []),
        ({"kind": "failed", "subject": "Elsewhere"}, []),
        ({"subject": "daily"}, ["S0010"]),
        ({"zone": "Mars/Olympus"}, ["S0003"]),
        ({"kind": "webhook", "subject": "w"}, ["S0005"]),
        ({"settle": 3}, ["S0005"]),
        ({"when": "1"}, ["S0004"]),
        ({"pipeline": "Other"}, ["S0003"]),
        ({"arguments": {}}, ["S0007"]),
    ],
)
def test_a_graph_gets_the_same_checks(project, fields, codes):
    graph = pipec.build(project.write("main.pipe", BASE + "on change state.level run Log with n = 1"))
    trigger = {"kind": "schedule", "subject": "0 2 * * *", "pipeline": "Log", "arguments": {"n": "1"}} | fields
    assert [found.code for found in pipec.check(graph | {"triggers": [*graph["triggers"], trigger]})] == codes


@pytest.fixture(scope="module")
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("schedule", "moments"),
    [
        ("30 2 * * *", ["03-29T00:00+01", "03-29T03:00+02", "03-30T02:30+02"]),
        ("*/20 * * * *", ["03-29T01:30+01", "03-29T01:40+01", "03-29T03:00+02", "03-29T03:20+02"]),
        ("30 2 * * *", ["10-25T00:00+02", "10-25T02:30+02", "10-26T02:30+01"]),
        ("30 2 * * *", ["10-25T02:10+01", "10-26T02:30+01"]),
        ("*/30 * * * *", ["10-25T02:00+02", "10-25T02:30+02", "10-25T03:00+01"]),
    ],
)
def test_ticks_across_clock_changes(berlin, schedule, moments):
    seconds = [datetime.fromisoformat(f"2026-{each}").timestamp() for each in moments]
    assert [next_tick(schedule, each) for each in seconds[:-1]] == seconds[1:]


@given(st.sampled_from([1774746000, 1792890000]), st.integers(-8000, 8000), st.floats(0, 0.99))
def test_a_tick_does_not_depend_on_when_the_server_started(berlin, change, offset, share):
    now = change + offset
    tick = next_tick("*/25 1-3 * * *", now)
    assert tick > now
    assert next_tick("*/25 1-3 * * *", now + share * (tick - now)) == tick
