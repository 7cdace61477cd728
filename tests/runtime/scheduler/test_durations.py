"""How long a step waits before its next try, and durations that are expressions."""

import pytest

from scheduling import Rehearsal, graph_of

BUSY = """
    from datetime import timedelta

    class Busy(Exception):
        pass

    def work(asked):
        error = Busy()
        error.retry_after = eval(asked)
        raise error
"""


def waits(project, statements, asked="None"):
    project.write("busy.py", BUSY)
    task = f'task T(asked: Text = "{asked}", unit: Duration = 2s) {{ python from "busy:work" with asked {statements} }}'
    run, found = Rehearsal(graph_of(project, f"let SLOW = 1m\n{task} pipeline Main {{ use T }}")), []
    run.end("T")
    while run.scheduler.ending is None:
        found.append(run.scheduler.next_deadline - run.now)
        run.restart()
        run.skip_to_deadline()
        run.end("T")
    return found


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("retry 3 backoff unit", [2, 4, 8]),
        ("retry 3 backoff unit * attempt", [2, 4, 6]),
        ("retry 4 backoff SLOW", [60, 120, 240, 300]),
    ],
)
def test_a_backoff_doubles_unless_it_reads_the_attempt(project, statements, expected):
    assert waits(project, statements) == expected


def test_jitter_takes_up_to_half_of_each_wait(project):
    shares = [wait / (8 * 2**number) for number, wait in enumerate(waits(project, "retry 5 backoff 8s jitter"))]
    assert all(0.5 <= share <= 1 for share in shares) and len(set(shares)) == 5


@pytest.mark.parametrize(
    ("asked", "wait"),
    [("7", 7), ("'7'", 7), ("timedelta(minutes=9)", 540), ("'soon'", 1), ("-3", 1), ("float('nan')", 1)],
)
def test_an_exception_sets_the_next_wait(project, asked, wait):
    assert waits(project, "retry 1", asked) == [wait]


def test_a_sleep_and_a_timeout_are_worked_out_for_each_step(project):
    source = """
        task Nap(time: Duration) { sleep time * 2 }
        task Slow(time: Duration) { shell "sleep 30" timeout time }
        pipeline Main { use Nap(10ms) use Slow(50ms) use Nap.ok -> Slow.after }
    """
    error = project.run(source).error
    assert (error.step, error.code) == ("Slow", "step_timeout")
