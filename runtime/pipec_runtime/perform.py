"""Performs one try of one step, wherever an executor has brought it."""

import os
from collections.abc import Callable

from pipec_model.graph import stages
from pipec_model.graph.typing import GraphTypes
from pipec_runtime.stages.action import Action, Workshop
from pipec_runtime.stages.groups import ProcessGroup
from pipec_runtime.stages.member import member_action
from pipec_runtime.stages.mock import mock_action
from pipec_runtime.stages.python import python_action
from pipec_runtime.stages.registered import registered_action
from pipec_runtime.stages.shell import ShellAction
from pipec_runtime.stages.surroundings import surroundings
from pipec_runtime.stages.text import fail_action, template_action
from pipec_runtime.stages.tracebacks import failure_of
from pipec_runtime.work.binding import Binding
from pipec_runtime.work.job import Cancelled, ChannelDropped, Job, Outcome, Place, StepError, Task
from pipec_runtime.work.secrets import Secrets


def perform(job: Job, group: ProcessGroup | None = None) -> Outcome:
    """Never raises. A script runs as `group`, through which another thread can end it."""
    task = job.task
    run = _runs.get(task.place) or _runs.setdefault(task.place, _Run(task))
    outcome = _attempt(run, job, group)
    return run.secrets.guard(outcome) if run.secrets else outcome


def release(place: Place) -> None:
    """Forget a run's compiled tasks and Python modules, so that the next try reads the modules afresh."""
    if run := _runs.pop(place, None):
        run.workshop.release()
        surroundings.abandon(place)


def _attempt(run: "_Run", job: Job, group: ProcessGroup | None) -> Outcome:
    task = job.task
    try:
        action = run.actions.get(task.key) or run.actions.setdefault(task.key, run.compile(task))
        if task.node.stage != stages.EMPTY:
            # An earlier Python step may have moved the whole process elsewhere.
            os.chdir(task.place.cwd)
        return action(job, group)
    except ChannelDropped:
        return Cancelled()
    except StepError as error:
        return Cancelled() if group and group.cancelled else error.failure
    except BaseException as error:
        return failure_of(error)


class _Run:
    """What this process keeps for one run."""

    def __init__(self, task: Task) -> None:
        self.actions: dict[str, Action] = {}
        self.workshop = Workshop()
        # Read before any step can take them out of the environment.
        self.secrets = Secrets(task.secrets) if task.secrets else None
        self._types = GraphTypes(task.types)

    def compile(self, task: Task) -> Action:
        binding = Binding(task.node, self._types, task.state_types)
        action = _ACTIONS.get(task.node.stage, registered_action)(task, binding, self.workshop)
        return member_action(task, binding, action) if binding.has_channels else action


_ACTIONS: dict[str, Callable[[Task, Binding, Workshop], Action]] = {
    stages.EMPTY: lambda task, binding, workshop: lambda job, group: binding.finish(job.reads, None),
    stages.SHELL: ShellAction,
    stages.PYTHON: python_action,
    stages.TEMPLATE: template_action,
    stages.FAIL: fail_action,
    stages.MOCK: mock_action,
}
_runs: dict[Place, _Run] = {}
