"""Performs one try of one step, wherever an executor has brought it."""

import os

from pipec_model.graph import stages
from pipec_model.graph.typing import GraphTypes
from pipec_runtime.binding import Binding
from pipec_runtime.channels.member import member_action
from pipec_runtime.job import Cancelled, ChannelDropped, Job, Outcome, Place, StepError, Task
from pipec_runtime.secrets import Secrets
from pipec_runtime.stages.action import Action
from pipec_runtime.stages.folders import StepFolders
from pipec_runtime.stages.groups import ProcessGroup
from pipec_runtime.stages.mock import mock_action
from pipec_runtime.stages.modules import Modules
from pipec_runtime.stages.python import python_action
from pipec_runtime.stages.registered import registered_action
from pipec_runtime.stages.shell import ShellAction
from pipec_runtime.stages.text import fail_action, template_action
from pipec_runtime.stages.tracebacks import failure_of


def perform(job: Job, group: ProcessGroup | None = None) -> Outcome:
    """Never raises. A script runs as `group`, through which another thread can end it."""
    outcome = _attempt(job, group)
    return Secrets(job.task.secrets).guard(outcome) if job.task.secrets else outcome


def release(place: Place) -> None:
    """Forget a run's compiled tasks and Python modules, so that the next try reads the modules afresh."""
    if run := _runs.pop(place, None):
        run.modules.release()
        run.folders.release()


def _attempt(job: Job, group: ProcessGroup | None) -> Outcome:
    task = job.task
    try:
        run = _runs.get(task.place) or _runs.setdefault(task.place, _Run())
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

    def __init__(self) -> None:
        self.actions: dict[str, Action] = {}
        self.modules = Modules()
        self.folders = StepFolders()
        self._types: GraphTypes | None = None

    def compile(self, task: Task) -> Action:
        self._types = self._types or GraphTypes(task.types)
        binding = Binding(task.node, self._types, task.state_types)
        action = self._action(task, binding)
        return member_action(task, binding, action) if binding.has_channels else action

    def _action(self, task: Task, binding: Binding) -> Action:
        match task.node.stage:
            case stages.EMPTY:
                return lambda job, _: binding.finish(job.reads, None)
            case stages.SHELL:
                return ShellAction(task, binding, self.folders)
            case stages.PYTHON:
                return python_action(task, binding, self.modules)
            case stages.TEMPLATE:
                return template_action(task, binding)
            case stages.FAIL:
                return fail_action(task, binding)
            case stages.MOCK:
                return mock_action(task, binding)
        return registered_action(task, binding)


_runs: dict[Place, _Run] = {}
