"""A pipeline gives the same outputs and the same record on every executor."""

import re

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import pipec
from driving import ROOT, here
from nests import Nest, shapes
from pipec.api.history import show_run

# These expressions mean the same in Python, where they go to a worker.
PLAIN_ARITHMETIC = re.compile(r"(-> Int) \{ (return (?:n|n \+ \d|\(2 \* n \+ m\) % 997)) \}")
SAMPLES = ["orders/orders", "checksums/checksums", "loan", "welcome/welcome", "library/compare"]


def run_everywhere(cluster, path, inputs=None, **options):
    """The outputs, once all the executors have been found to agree."""
    runs = [pipec.run(path, inputs, **options, **where) for where in ({}, {"executor": "processes"}, cluster.options)]
    on_threads, *others = map(record_of, runs)
    assert on_threads["status"] == "completed", runs[0].error
    assert others == [on_threads, on_threads]
    return runs[0].outputs


def record_of(run):
    steps = {
        step.id: (step.status, step.reason, step.port, step.attempts, step.error, step.arguments, step.result)
        for step in show_run(here(), run.run_id).steps
    }
    return {"status": run.status, "outputs": run.outputs, "steps": steps}


@settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(first=shapes, second=shapes, n=st.integers(0, 60), random=st.randoms(use_true_random=True))
def test_nests_of_control_flow(project, cluster, first, second, n, random):
    nest = Nest(("sequence", ("fork", ("add", 1), first), second), random)
    path = project.write("main.pipe", PLAIN_ARITHMETIC.sub(r'\1 { python "\2" }', nest.source))

    # With one job, a failure cuts off the same steps every time.
    assert run_everywhere(cluster, path, {"n": n}, jobs=1) == {"value": nest.evaluate(n)}


@pytest.mark.parametrize("sample", SAMPLES)
def test_samples(project, cluster, sample):
    assert run_everywhere(cluster, ROOT / "samples" / f"{sample}.pipe")


def test_the_log_analysis(project, cluster):
    folder = ROOT / "samples" / "logs"
    assert run_everywhere(cluster, folder / "logs.pipe", {"log": folder / "access.log"})
