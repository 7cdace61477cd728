"""Replaying one pass or call, so that its `temp` files are made again while the rest of the run goes on.

Nothing outside an open scope has read its results yet. So if the makers that a parked step waits for are all inside
one, `remaking` needs only that scope to be idle. Its live steps are dropped, and it is opened again on its rows.
Whatever does not qualify is left for a replay of the whole run.
"""

from pipec_runtime.records.row import Row
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.tree import Scope, ScopeState, Step, StepState


def idle_scopes(engine: Engine) -> list[Scope]:
    """Those to replay now, none of them inside another. Call it only when nothing can move."""
    at_work = {each.scope for step in engine.working for each in (step, *step.ancestors())}
    idle = {scope: None for scope in engine.to_remake if scope not in at_work and _can_be_replayed(scope)}
    engine.to_remake = {scope: None for scope in engine.to_remake if scope in at_work}
    return [scope for scope in idle if not any(each.scope in idle for each in _owners_of(scope))]


def drop(engine: Engine, scope: Scope) -> set[int]:
    """Forget the live steps in a scope. Gives the folders that they waited for."""
    assert engine.temp is not None and scope.owner is not None
    scopes, steps = _all_in(scope)
    wanted: set[int] = set()
    for step in reversed(steps):
        wanted |= engine.parked.get(step, set())
        engine.drop(step)
    for each in scopes:
        engine.temp.scope_dropped(each)
    del scope.owner.scopes[scope]
    return wanted


def open_again(engine: Engine, old: Scope, past: dict[str, Row]) -> None:
    assert old.entry is not None
    engine.run.recall(past)
    engine.is_remaking = True
    scope = engine.open_scope(Scope(old.block, old.entry.frame, old.owner, old.number, old.floor, old.key))
    assert scope.entry is not None
    scope.entry.position = old.entry.position


def _can_be_replayed(scope: Scope) -> bool:
    """Replaying writes to state would undo those that other scopes have made since."""
    if scope.owner is None or scope not in scope.owner.scopes or scope.wrote_state:
        return False
    if any(each.group or each.state is not StepState.RUNNING for each in _owners_of(scope)):
        return False
    scopes, steps = _all_in(scope)
    return all(map(_is_untroubled, scopes)) and all(map(_is_idle, steps))


def _is_untroubled(scope: Scope) -> bool:
    return scope.state is ScopeState.OPEN and not (scope.stopped or scope.unhandled or scope.undecided)


def _is_idle(step: Step) -> bool:
    is_around_others = step.state is StepState.RUNNING and step.plan.has_scopes
    return step.group is None and (is_around_others or step.state in (StepState.PARKED, StepState.QUEUED))


def _owners_of(scope: Scope) -> list[Step]:
    return [] if scope.owner is None else [scope.owner, *scope.owner.ancestors()]


def _all_in(top: Scope) -> tuple[list[Scope], list[Step]]:
    """Each comes before those inside it."""
    scopes, steps = [top], list[Step]()
    for scope in scopes:
        steps += scope.steps.values()
        scopes += [inner for step in scope.steps.values() for inner in step.scopes]
    return scopes, steps
