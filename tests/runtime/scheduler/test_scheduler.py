import pytest

from pipec_runtime.jobs.job import Cancelled, Failed
from pipec_runtime.scheduler.messages import Stop
from pipec_runtime.scheduler.tree import StepState
from scheduling import Rehearsal, graph_of

TASKS = "".join(f"task {name} {{}}\n" for name in "ABCDEJ")
FAILURE = Failed("step_failed", "no")


def rehearse(project, body, tasks=TASKS, **options):
    return Rehearsal(graph_of(project, f"{tasks} pipeline Main {{ {body} }}"), **options)


def fates(rehearsal):
    return {name: row.reason or row.status for name, row in rehearsal.rows.items()}


def test_the_lane_runs_one_step_at_a_time_depth_first(project):
    run = rehearse(project, "use E use A -> D use A -> B use D -> C use B -> J use C -> J", jobs=8)
    while run.running:
        (step,) = run.running
        run.end(step)
    assert run.started == list("EADCBJ")


def test_parallel_steps_fill_the_slots_beside_the_lane(project):
    run = rehearse(project, "use A use B parallel { use C use D use E }", jobs=3)
    assert list(run.running) == ["A", "C", "D"]
    run.end("C")
    assert list(run.running) == ["A", "D", "E"]
    run.end("D")
    assert list(run.running) == ["A", "E"]


def test_after_a_failure_running_steps_finish_and_no_other_starts(project):
    run = rehearse(project, "parallel { use A -> B use C -> D use E }", jobs=2)
    run.end("A", FAILURE)
    assert run.scheduler.ending is None
    assert run.play().error.step == "A"
    assert fates(run) == {
        "A": "failed",
        "B": "upstream_failed",
        "C": "completed",
        "D": "run_stopped",
        "E": "run_stopped",
    }


def test_keep_going_spares_independent_branches_but_feeds_no_null_downstream(project):
    tasks = "task A -> Int { return 1 } task B(n: Int?) {} task C {}"
    run = rehearse(project, "use A -> B use C", tasks, keep_going=True)
    run.end("A", FAILURE)
    assert run.play().status == "failed"
    assert fates(run) == {"A": "failed", "B": "upstream_failed", "C": "completed"}


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_the_error_is_that_of_the_first_failure_in_written_order(project, order):
    run = rehearse(project, "parallel { use A use B }", jobs=2)
    for step in order:
        run.end(step, FAILURE)
    assert run.scheduler.ending.error.step == "A"


def test_a_stop_ends_the_run_only_once_its_work_has_ended(project):
    run = rehearse(project, "use A -> B")
    run.send(Stop("a test"))
    assert run.scheduler.ending is None
    run.end("A", Cancelled())
    assert (run.scheduler.ending.status, fates(run)) == ("cancelled", {"A": "cancelled", "B": "run_stopped"})


def test_a_value_is_dropped_once_its_last_reader_has_settled(project):
    tasks = "task A -> Int { return 1 } task B(n: Int) {} task C(n: Int) {} task D {}"
    run = rehearse(project, "use A -> B use A -> C use D", tasks)
    frame = run.scheduler._engine.root.frame
    run.end("A")
    run.end("B")
    assert frame == {"A.value": 1}
    run.end("C")
    assert frame == {}


def test_parameters_may_have_the_names_of_built_in_ports_and_the_frame(project):
    source = """
        task Add(ok: Int, vars: Int) -> Int { return ok + vars }
        pipeline Main(ok: Int, vars: Int) -> Int { use input.ok -> Add use input.vars -> Add use Add -> output }
    """
    assert project.run(source, {"ok": 1, "vars": 2}).outputs == {"value": 3}


def test_a_state_that_does_not_fit_its_step_is_noticed(project):
    run = rehearse(project, "use A -> B")
    run.scheduler._engine.live["A"].state = StepState.QUEUED
    with pytest.raises(AssertionError, match="`A` is QUEUED"):
        run.scheduler.validate_state()
