"""Performs one try of one step, wherever a backend has brought it."""

import os
from collections.abc import Callable
from functools import partial

from pipec_model.graph import stages
from pipec_runtime.jobs.binding import Binding, binding_of
from pipec_runtime.jobs.command import Command
from pipec_runtime.jobs.job import Cancelled, ChannelDropped, Job, Outcome, Place, StepError, Task
from pipec_runtime.jobs.process_groups import ProcessGroup
from pipec_runtime.stages.action import Action, CommandAction, RunResources
from pipec_runtime.stages.bash_source import in_its_environment
from pipec_runtime.stages.channel_task import member_action
from pipec_runtime.stages.mock import mock_action
from pipec_runtime.stages.python.action import python_action
from pipec_runtime.stages.python.process_state import surroundings
from pipec_runtime.stages.python.tracebacks import failure_of
from pipec_runtime.stages.registered import registered_action
from pipec_runtime.stages.sheet import sheet_action
from pipec_runtime.stages.shell import ShellAction
from pipec_runtime.stages.templates import fail_action, template_action


def perform(job: Job, group: ProcessGroup | None = None) -> Outcome:
    """Never raises. A script runs as `group`, through which another thread can end it."""
    task = job.task
    resources = _resources.get(task.place) or _resources.setdefault(task.place, RunResources(task))
    outcome: Outcome
    try:
        action = resources.actions.get(task.key) or _action_for(job, resources)
        if task.node.stage not in (stages.EMPTY, stages.SHELL, stages.FAIL) and job.software is None:
            # An earlier Python step may have moved the whole process elsewhere.
            os.chdir(job.cwd)
        outcome = action(job, group)
    except ChannelDropped:
        outcome = Cancelled()
    except StepError as error:
        outcome = Cancelled() if group and group.cancelled else error.failure
    except BaseException as error:
        outcome = failure_of(error)
    return resources.secrets.guard(outcome) if resources.secrets else outcome


def prepare(job: Job) -> Command:
    """The first half of a try that a batch system runs: its command, in its environment. Raises `StepError`."""
    return in_its_environment(job, _command_action(job).command(job))


def conclude(job: Job, output: Callable[[], bytes]) -> Outcome:
    """The second half, once the command has succeeded. Never raises."""
    try:
        return _command_action(job).result(job, output())
    except Exception as error:
        return failure_of(error)


def release(place: Place) -> None:
    """Forget a run's compiled tasks and Python modules, so that the next try reads the modules afresh."""
    if resources := _resources.pop(place, None):
        resources.release()
        surroundings.abandon(place)


def _command_action(job: Job) -> CommandAction:
    task = job.task
    if task.node.stage == stages.PYTHON and job.software is None:
        from pipec_runtime.stages.python.on_a_node import PythonOnANode

        return PythonOnANode()
    resources = _resources.get(task.place) or _resources.setdefault(task.place, RunResources(task))
    action = resources.actions.get(task.key) or _action_for(job, resources)
    assert isinstance(action, CommandAction)
    return action


def _action_for(job: Job, resources: RunResources) -> Action:
    return resources.actions.setdefault(job.task.key, _compile(job.task, resources, job.software is not None))


def _compile(task: Task, resources: RunResources, has_software: bool = False) -> Action:
    binding = binding_of(task.node, resources.types, task.state_types)
    action: Action
    if has_software and task.node.stage == stages.PYTHON:
        from pipec_runtime.stages.python.in_environment import PythonInEnvironment

        action = PythonInEnvironment(task, binding)
    else:
        action = _ACTIONS.get(task.node.stage, registered_action)(task, binding, resources)
    return member_action(task, binding, action) if binding.has_channels else action


_ACTIONS: dict[str, Callable[[Task, Binding, RunResources], Action]] = {
    stages.EMPTY: lambda task, binding, resources: lambda job, group: binding.finish(job.reads, None),
    stages.SHELL: ShellAction,
    stages.PYTHON: python_action,
    stages.TEMPLATE: template_action,
    stages.FAIL: fail_action,
    stages.SHEET: sheet_action,
    stages.MOCK: lambda task, binding, resources: mock_action(task, binding, partial(_compile, resources=resources)),
}
_resources: dict[Place, RunResources] = {}
