"""Make and perform single jobs, with no compiler, scheduler or store."""

import itertools
from functools import partial
from inspect import cleandoc

import msgspec
import pytest

from pipec_model.graph.nodes import StageNode
from pipec_runtime.jobs.job import Failed, Job, Place, Reads, Succeeded, Task
from pipec_runtime.stages.perform import perform, release

_numbers = itertools.count(1)


def place_in(path):
    return Place(str(path), str(path), str(path / "files"))


def job_in(path, stage, text=None, result=None, given=None, *, frame=None, state=None, **more):
    """`given` maps each input to its type and value, and `state` does the same for state variables."""
    given, state = given or {}, state or {}
    node = {
        "id": "Step",
        "stage": stage,
        "result": {name: {"type": p} if isinstance(p, str) else p for name, p in result.items()}
        if isinstance(result, dict)
        else result,
        "program": None if text is None else {"text": cleandoc(text)},
        "inputs": {name: {"type": type} for name, (type, _) in given.items()},
        "arguments": {"vars": list(given)},
    } | {name.removesuffix("_"): value for name, value in more.items()}
    number = next(_numbers)
    state_types = {name: type for name, (type, _) in state.items()}
    task = Task(str(number), msgspec.convert(node, StageNode), {}, state_types, place_in(path))
    inputs, state_values = ({name: value for name, (_, value) in each.items()} for each in (given, state))
    return Job("Step", number, 1, task, Reads(inputs, frame or {}, state_values, {"name": "Main"}))


def fields(job):
    outcome = perform(job)
    assert isinstance(outcome, Succeeded), outcome
    return outcome.fields


def value(job):
    return fields(job)["value"]


def failure(job, code="step_failed"):
    outcome = perform(job)
    assert isinstance(outcome, Failed) and outcome.code == code, outcome
    return outcome


def log(job):
    with open(job.log, encoding="utf-8") as file:
        return file.read()


@pytest.fixture
def job(project):
    """Makes jobs that work in the project's folder."""
    yield partial(job_in, project.path)
    release(place_in(project.path))
