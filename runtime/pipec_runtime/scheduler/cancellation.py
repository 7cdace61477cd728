"""Stopping a run, or part of one. `always` tasks are spared, with all that they call."""

from pipec_runtime.jobs.job import Failed
from pipec_runtime.records.run import Error
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.tree import Scope, ScopeState, Step, StepState


def halt_scope(engine: Engine, scope: Scope, kill: bool) -> None:
    halt_steps(engine, _close(engine, scope), kill)


def halt_steps(engine: Engine, steps: list[Step], kill: bool) -> None:
    """Start nothing more in or under these steps. With `kill`, end the work in hand too."""
    halted = list(steps)
    for step in halted:
        if step.state is not StepState.ENDED:
            step.state = StepState.STOPPING
        for scope in step.scopes:
            halted += _close(engine, scope)
    for step in halted:
        if step.activity is not None:
            step.activity.interrupt(kill)
        # Cancelling one member of a group may have settled the others.
        elif step.row.id in engine.live:
            engine.cancel(step)


def give_up(engine: Engine, failure: Failed, culprit: Step) -> None:
    """Fail the run for one of its own limits."""
    engine.fatal = Error(failure.code, failure.message, culprit.row.id, culprit.row.attempts)
    if culprit in engine.working:
        culprit.abort(failure)
    halt_scope(engine, engine.root, kill=True)


def _close(engine: Engine, scope: Scope) -> list[Step]:
    scope.state = ScopeState.HALTED
    return [step for step in scope.steps.values() if engine.abandoned or not step.plan.always]
