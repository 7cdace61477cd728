"""What holds of the scheduler's state between any two moves. Tests check it after every event."""

from pipec_model.graph.nodes import StageNode
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.tree import Scope, ScopeState, Step, StepState, Turn

_ACTIVE = (StepState.RUNNING, StepState.DRAINING, StepState.FAILING, StepState.STOPPING)


def validate_state(engine: Engine) -> None:
    scopes, steps = [engine.root], list[Step]()
    for scope in scopes:
        _validate_scope(scope)
        for step in scope.steps.values():
            _validate_step(engine, step)
            steps.append(step)
            scopes += step.scopes
    assert {step.row.id: step for step in steps} == engine.live, "the live steps are those of the tree"
    assert engine.sleeping | engine.working.keys() <= set(steps), "only live steps work or sleep"
    for name, pool in engine.admission.pools.items():
        assert pool.held == sum(step.slots_held for step in steps if step.pool == name), f"in the pool {name}"
    assert engine.admission.machine.held <= engine.admission.machine.size


def _validate_scope(scope: Scope) -> None:
    nodes, where = scope.block.nodes, f"in `{scope.prefix}`"
    settled = [plan for plan in nodes if scope.marks[plan.index] is not None and plan.index not in scope.steps]
    assert scope.unsettled_nodes == len(nodes) - len(settled), where
    unsettled_sources = scope.block.sources_to_settle.copy()
    for successor in (index for plan in settled for index in plan.successors):
        unsettled_sources[successor] -= 1
    assert scope.unsettled_sources == unsettled_sources, where
    assert scope.lane_holder is None or scope.lane_holder.turn is Turn.HELD, where


def _validate_step(engine: Engine, step: Step) -> None:
    state, row = step.state, step.row
    where = f"`{row.id}` is {state.name}"
    assert state not in (StepState.READY, StepState.SETTLED), where
    assert step.fault is None or state in (StepState.FAILING, StepState.STOPPING), where
    assert step.turn is Turn.HELD or not step.slots_held, where
    inside = [inner for scope in step.scopes for inner in scope.steps.values()]
    assert step.turns_inside == sum(inner.turn is Turn.HELD for inner in inside), where
    assert (step in engine.working) == (state in _ACTIVE and isinstance(step.plan.node, StageNode)), where
    if state in _ACTIVE:
        assert step.activity is not None and row.status == "running", where
    else:
        assert not step.scopes and (step.activity is None or state is StepState.WAITING), where
    match state:
        case StepState.QUEUED:
            assert step.turn is not Turn.NONE or step.group is not None, where
            assert not engine.halts(step), where
        case StepState.WAITING:
            assert row.status == "waiting" and (step.turn is Turn.NONE or step.group is not None), where
        case StepState.BACKING_OFF:
            assert row.status == "waiting" and row.retry_at is not None and step in engine.sleeping, where
        case StepState.PARKED:
            assert step in engine.parked and not step.slots_held, where
        case StepState.FAILING:
            assert step.fault is not None, where
        case StepState.STOPPING:
            assert all(scope.state is ScopeState.HALTED for scope in step.scopes), where
        case StepState.ENDED:
            assert step.group in engine.groups, where
