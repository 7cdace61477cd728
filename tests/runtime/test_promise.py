"""A pipeline that builds is wired correctly, and its outputs do not depend on scheduling."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pipec
from nests import Nest, shapes
from scheduling import Rehearsal, graph_of


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(shape=shapes, n=st.integers(0, 60), random=st.randoms(use_true_random=True))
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
