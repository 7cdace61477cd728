"""What holds of the scheduler's state between any two moves. Tests check it after every event."""

from collections import Counter

from pipec_model.graph.nodes import StageNode
from pipec_runtime.scheduler.claims import Claims
from pipec_runtime.scheduler.engine import Engine
from pipec_runtime.scheduler.resource_admission import ResourceAdmission
from pipec_runtime.scheduler.shares import NO_SHARE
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
    if isinstance(engine.admission, ResourceAdmission) and engine.claims is not None:
        _validate_resources(engine.admission, steps)
        _validate_claims(engine.claims, steps)


def _validate_resources(admission: ResourceAdmission, steps: list[Step]) -> None:
    machine = admission.machine
    assert machine.holders.keys() | admission.waiting <= set(steps), "only live steps hold a share or wait for one"
    assert machine.used == sum(machine.holders.values(), NO_SHARE), "what is used is what the steps hold"
    assert machine.used.fits(machine.total), "no more is held than there is"
    gpus = [gpu for step in machine.holders for gpu in step.gpus]
    assert sorted(gpus + machine.free_gpus) == sorted(machine.gpus), "each GPU is free, or has one step"
    assert machine.reserved is None or machine.reserved in admission.waiting, "the reservation is for a step that waits"
    assert admission.waiting_inside == Counter(owner for step in admission.waiting for owner in step.ancestors())


def _validate_claims(claims: Claims, steps: list[Step]) -> None:
    live = [step.claim for step in steps if step.claim is not None]
    assert {claim for claim in live if claim.cover is None} == set(claims.in_store.values())
    for claim in live:
        where, inside = f"the counts of `{claim.step.row.id}`", [each for each in live if each.cover is claim]
        assert claim.cover is None or claim.cover in live, where
        assert claim.waiting.keys() == {each for each in inside if not each.is_held}, where
        shared_out = sum((Counter(each.counts) for each in inside if each.is_held), Counter[str]())
        assert all(claim.free[name] + shared_out[name] == claim.for_inside[name] for name in claim.counts), where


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
    assert step not in engine.working or step.claim is None or step.claim.is_held, where
    if state in _ACTIVE:
        assert step.activity is not None and row.status == "running", where
    else:
        assert not step.scopes and (step.activity is None or state is StepState.WAITING), where
    match state:
        case StepState.QUEUED:
            assert step.turn is not Turn.NONE or step.group is not None, where
            assert not engine.halts(step), where
        case StepState.CLAIMING:
            assert step.claim is not None and not step.claim.is_held and not engine.halts(step), where
            assert step.turn is Turn.HELD or (step.turn is Turn.NONE and row.status == "waiting"), where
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
