"""Failures, loops, calls and state, where the order of events matters."""

import pytest

from driving import fates
from pipec_runtime.jobs.job import Cancelled, Failed
from pipec_runtime.scheduler.messages import Stop
from scheduling import Rehearsal, graph_of

FAILURE = Failed("step_failed", "no")


def over(loop, more="", body="use Each.item -> Body use Body -> Each.end"):
    return f"""
        {loop}
        task Body(n: Int) -> Int {{ return 6 / n }}
        task Other {{}}
        pipeline Main(items: List<Int>) {{ use input -> Each {body} {more} }}
    """


MAP = "map Each(items: List<Int>) -> List<Int> { concurrency 3 }"


def test_passes_open_only_as_slots_free_up(project):
    run = Rehearsal(graph_of(project, over(MAP.replace("3", "5000"))), {"items": [1] * 5000}, jobs=2)
    assert list(run.running) == ["Each[0]/Body", "Each[1]/Body"]
    assert len(run.scheduler._engine.live["Each"].scopes) == 3


def test_jobs_default_to_the_largest_concurrency(project):
    run = Rehearsal(graph_of(project, over(MAP.replace("3", "500"))), {"items": [1] * 600})
    assert len(run.running) == 500


def test_a_loop_holds_the_lane_between_its_passes(project):
    run = Rehearsal(graph_of(project, over(MAP, "use Other")), {"items": [1] * 5}, jobs=8)
    run.play()
    assert run.started == [*(f"Each[{number}]/Body" for number in range(5)), "Other"]


def test_a_caught_loop_finishes_its_open_passes_and_reports_the_lowest(project):
    run = Rehearsal(graph_of(project, over(MAP, "use Each.error -> Other")), {"items": [1, 0, 0, 1]}, jobs=8)
    assert run.play(lambda steps: steps[-1]).status == "completed"
    assert (run.rows["Each"].error.step, run.rows["Each"].handled) == ("Each[1]/Body", True)
    assert run.rows["Each[0]/Body"].status == "completed"
    assert "Each[3]/Body" not in run.rows


def test_keep_going_runs_the_other_passes(project):
    run = project.run(over("foreach Each(items: List<Int>) {}"), {"items": [0, 1]}, keep_going=True)
    assert (run.error.step, fates(run)["Each[1]/Body"]) == ("Each[0]/Body", "completed")


def test_a_loop_is_skipped_when_a_value_its_body_needs_is_dead(project):
    run = project.run(
        """
        switch Gate(n: Int) { case open when n > 0 }
        foreach Each(items: List<Int> = [1]) {}
        task Body(item: Int, n: Int) {}
        pipeline Main(n: Int) { use input -> Gate use Each.item -> Body use Gate.open -> Body.n use Body -> Each.end }
        """,
        {"n": 0},
    )
    assert fates(run) == {"Gate": "completed", "Each": "branch_not_taken", "Each/Body": "loop_body_not_entered"}


def test_a_pass_that_gives_no_value_fails_the_loop(project):
    body = "use Each.item -> Body use Body -> Each.end use Body.error -> Other"
    error = project.run(over(MAP, body=body), {"items": [1, 0]}).error
    assert (error.code, error.message) == ("output_missing", "pass 1: no value reached `Each.end`")


def test_back_off_doubles_up_to_five_minutes_and_frees_the_lane(project):
    run = Rehearsal(graph_of(project, "task A { retry 4 backoff 1m } task B {} pipeline Main { use A use B }"), jobs=1)
    waits = []
    for _ in range(4):
        run.end("A", FAILURE)
        if "B" in run.running:
            run.end("B")
        waits.append(run.scheduler.next_deadline - run.now)
        run.skip_to_deadline()
    assert waits == [60, 120, 240, 300]
    assert run.started == ["A", "B", "A", "A", "A", "A"]


def test_a_call_gives_up_the_lane_while_it_only_waits_and_queues_for_it_again(project):
    source = """
        task Nap { sleep 1h } task Late {} task Other {}
        pipeline Inner { use Nap -> Late } task Outer { call Inner }
        pipeline Main { use Outer use Other }
    """
    run = Rehearsal(graph_of(project, source), jobs=4)
    run.skip_to_deadline()
    assert list(run.running) == ["Other"]
    run.end("Other")
    assert list(run.running) == ["Outer/Late"]


def test_a_task_with_more_slots_than_jobs_runs_alone(project):
    source = "task A {} task Wide { slots 9 } task B {} pipeline Main { parallel { use A use Wide use B } }"
    run = Rehearsal(graph_of(project, source), jobs=2)
    assert list(run.running) == ["A", "B"]
    run.end("A")
    assert list(run.running) == ["B"]
    run.end("B")
    assert list(run.running) == ["Wide"]


def test_a_failure_whose_handlers_are_all_skipped_is_unhandled(project):
    run = project.run("""
        switch Gate(n: Int = 0) { case open when n > 0 }
        task Bad { fail "no" } task Handler {} task Tidy { always }
        pipeline Main { use Bad.error -> Handler use Gate.open -> Handler use Bad.error -> Tidy }
    """)
    assert (run.status, run.error.step, fates(run)["Tidy"]) == ("failed", "Bad", "completed")


CLEANED = """
    task Work {} task First {} task Second {} task Next {}
    pipeline Steps { use First -> Second } task Tidy { call Steps always }
    pipeline Main { use Work -> Tidy use Tidy -> Next }
"""


def test_clean_up_runs_whole_after_a_stop(project):
    run = Rehearsal(graph_of(project, CLEANED))
    run.send(Stop("a test"))
    run.end("Work", Cancelled())
    assert run.play().status == "cancelled"
    assert run.started == ["Work", "Tidy/First", "Tidy/Second"]


def test_a_second_stop_ends_the_clean_up_too(project):
    run = Rehearsal(graph_of(project, CLEANED))
    run.send(Stop("a test"))
    run.end("Work", Cancelled())
    run.send(Stop("a test"))
    run.end("Tidy/First", Cancelled())
    assert (run.scheduler.ending.status, run.rows["Tidy/Second"].reason) == ("cancelled", "run_stopped")


def test_a_call_that_times_out_ends_its_work_and_is_tried_again(project):
    source = "task Slow {} task Outer { call Slow timeout 5s retry 1 } pipeline Main { use Outer }"
    run = Rehearsal(graph_of(project, source))
    for _ in range(2):
        if not run.running:
            run.skip_to_deadline()
        run.skip_to_deadline()
        run.end("Outer/Slow", Cancelled())
    error = run.scheduler.ending.error
    assert (error.code, error.step, error.attempts) == ("step_timeout", "Outer", 2)


def test_no_error_route_catches_the_budget(project):
    source = "task Slow { retry 3 } task Handler {} pipeline Main { use Slow.error -> Handler }"
    run = Rehearsal(graph_of(project, source), budget=10)
    run.skip_to_deadline()
    run.end("Slow", Cancelled())
    assert (run.scheduler.ending.error.code, run.started) == ("budget_exceeded", ["Slow"])


def test_waiting_does_not_use_the_budget(project):
    source = "task Nap { sleep 1h } task Next {} pipeline Main { use Nap -> Next }"
    assert Rehearsal(graph_of(project, source), budget=10).play().status == "completed"


@pytest.mark.parametrize(
    ("written", "options", "passes", "status"),
    [
        ("", {}, 100, "failed"),
        ("", {"max_iterations": 120}, 120, "failed"),
        ("limit 150", {}, 150, "completed"),
        ("limit 150", {"max_iterations": 5}, 5, "failed"),
        ("limit 5", {"max_iterations": 5}, 5, "completed"),
        ("limit 150", {"max_nodes": 11}, 10, "failed"),
    ],
)
def test_limits_fail_loudly(project, written, options, passes, status):
    source = f"while W {{ condition true {written} }} task T {{}} pipeline Main {{ use W.start -> T use T -> W.end }}"
    run = Rehearsal(graph_of(project, source), **options)
    ending = run.play()
    assert (len(run.started), ending.status) == (passes, status)
    assert status == "completed" or ending.error.code == "limit_exceeded"


def test_deep_calls_need_no_recursion(project):
    calls = "".join(f"task T{depth} -> Int {{ call T{depth + 1} }}\n" for depth in range(1200))
    source = calls + "task T1200 -> Int { return 7 } pipeline Main -> Int { use T0 -> output }"
    assert project.run(source).outputs == {"value": 7}


def test_persistent_state_belongs_to_its_file(project):
    counter = "persistent state n: Int = 0 task NAME -> Int { set state.n = state.n + STEP return state.n }"
    project.write("lib/count.pipe", counter.replace("NAME", "Theirs").replace("STEP", "10"))
    source = f"""
        import Theirs from "lib/count.pipe"
        {counter.replace("NAME", "Ours").replace("STEP", "1")}
        pipeline Main -> List<Int> {{ use Ours -> output use Theirs -> output }}
    """
    assert [project.run(source).outputs["value"] for _ in range(3)] == [[0, 0], [1, 10], [2, 20]]
