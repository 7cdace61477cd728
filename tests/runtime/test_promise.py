"""A pipeline that builds is wired correctly, and its outputs do not depend on scheduling."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pipec
from nests import Nest, shapes
from pipec_runtime.jobs.job import Cancelled
from pipec_runtime.runs import redo
from pipec_runtime.scheduler.messages import Stop
from scheduling import Rehearsal, graph_of

many = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
nests = given(shape=shapes, n=st.integers(0, 60), random=st.randoms(use_true_random=True))


@many
@nests
def test_any_job_count_and_completion_order_gives_what_plain_evaluation_does(project, shape, n, random):
    nest = Nest(shape, random)
    graph = graph_of(project, nest.source)
    assert [found.code for found in pipec.check("main.pipe") if found.severity != "info"] == []
    for jobs in (1, 2, 8):
        for keep_going in (False, True):
            run = Rehearsal(graph, {"n": n}, jobs=jobs, keep_going=keep_going)

            def choose(steps, jobs=jobs):
                assert len(steps) <= jobs
                return random.choice(steps)

            assert run.play(choose).outputs == {"value": nest.evaluate(n)}, nest.source


@many
@nests
def test_crashes_stops_and_retries_change_no_output_and_repeat_no_finished_step(project, shape, n, random):
    nest = Nest(shape, random)
    graph = graph_of(project, nest.source)
    run = Rehearsal(graph, {"n": n}, jobs=random.choice([1, 3]))
    while run.scheduler.ending is None:
        finished = {name: row.ended for name, row in run.rows.items() if row.status == "completed"}
        if random.random() < 0.1:
            run.send(Stop("a test"))
            while run.running:
                run.end(next(iter(run.running)), Cancelled())
            run.restart()
        elif random.random() < 0.3:
            run.restart()
        assert all(run.rows[name].ended == stamp for name, stamp in finished.items()), nest.source
        if run.running:
            run.end(random.choice(list(run.running)))
        elif run.scheduler.ending is None:
            run.skip_to_deadline()
    assert run.scheduler.ending.outputs == {"value": nest.evaluate(n)}, nest.source
    for _ in range(3):
        redo.reopen(graph, run.rows, [random.choice([name for name, row in run.rows.items() if row.ended])])
        redo.unskip(run.rows, retrying=True)
        run.restart()
        assert run.play(random.choice).outputs == {"value": nest.evaluate(n)}, nest.source
