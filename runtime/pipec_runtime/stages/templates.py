"""The actions that render a template: `template` and `fail`."""

from collections.abc import Callable

from msgspec.structs import replace

from pipec_model.values.templates import compile_template
from pipec_runtime.jobs.binding import Binding, evaluate
from pipec_runtime.jobs.job import Job, Reads, StepError, Succeeded, Task
from pipec_runtime.stages.action import Action, RunResources, program_text


def template_action(task: Task, binding: Binding, _: RunResources) -> Action:
    render = _renderer(task, binding)
    return lambda job, _: binding.finish(job.reads, render(job.reads))


def fail_action(task: Task, binding: Binding, _: RunResources) -> Action:
    render = _renderer(task, binding)

    def fail(job: Job, _: object) -> Succeeded:
        raise StepError("step_failed", render(job.reads))

    return fail


def _renderer(task: Task, binding: Binding) -> Callable[[Reads], str]:
    template = compile_template(program_text(task), bool(task.node.program and task.node.program.html))
    return lambda reads: evaluate(template, replace(reads, inputs=binding.arguments(reads)).variables())
