"""The `stage` action, which calls a stage's function by its specification."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pipec_model.graph import stages
from pipec_model.values.types import FILE, required
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Job, StepError, Succeeded, Task
from pipec_runtime.jobs.results import Fields, OutputPorts, checker, fields_of
from pipec_runtime.stages.action import Action, RunResources
from pipec_runtime.stages.built_in import BUILT_IN
from pipec_runtime.stages.python.action import argument_copiers, call
from pipec_runtime.stages.python.process_state import surroundings


def registered_action(task: Task, binding: Binding, _: RunResources) -> Action:
    spec, function = _find(task.node.stage)
    if task.node.stage == stages.COPY:
        function = partial(function, type=required(binding.argument_types.get("source", FILE)))
    declared = {name: field.type for name, field in spec.arguments.items()}
    checks = {name: checker(type, f"the argument `{name}`") for name, type in declared.items()}
    copiers = argument_copiers(task, binding.argument_types | declared)
    ports = None if spec.outputs is None else OutputPorts(spec.outputs)

    def work(job: Job) -> Succeeded:
        arguments = {
            name: copiers[name](checks[name](value) if name in checks else value)
            for name, value in binding.arguments(job.reads).items()
        }
        result = call(function, arguments)
        fields = fields_of(result)
        outputs = Fields(ports.take(fields)) if ports else Fields(dict(fields), open=fields is result)
        return binding.finish(job.reads, outputs)

    return lambda job, _: surroundings.run(job, work)


def _find(name: str) -> tuple[stages.StageSpec, Callable[..., Any]]:
    try:
        spec = stages.find_stage(name)
        found = (spec, BUILT_IN[name]) if spec and name in BUILT_IN else stages.load_stage(name)
    except stages.StageUnavailable as error:
        raise StepError("step_failed", str(error)) from None
    if found is None:
        raise StepError("step_failed", f"no installed package offers the stage `{name}`")
    return found
