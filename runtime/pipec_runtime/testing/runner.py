"""Runs one test, and evaluates its expectations."""

import time
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import VALUE, CallNode, Graph, StageNode
from pipec_model.graph.testing import STEP, Expectation, Test
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression, values_read
from pipec_runtime.driver.attempt import Host
from pipec_runtime.driver.clock import VirtualClock
from pipec_runtime.driver.loop import Observer
from pipec_runtime.history import queries
from pipec_runtime.jobs.binding import Binding
from pipec_runtime.jobs.job import Reads, StepError
from pipec_runtime.options import Options
from pipec_runtime.plan import Plan
from pipec_runtime.records.run import RunDetails, RunStatus, StepDetails, local_time
from pipec_runtime.records.step_ids import node_of, without_passes
from pipec_runtime.runs import start
from pipec_runtime.scheduler.run_state import flow_facts
from pipec_runtime.stages.mock import MOCK_INVALID, UNMOCKED
from pipec_runtime.store import Store
from pipec_runtime.testing.rewrite import binding_in, rewritten


class Unmet(Struct):
    """An `expect` that was false, or that could not be evaluated because of `problem`."""

    line: int
    source: str
    read: dict[str, Any]
    problem: str | None = None


class TestResult(Struct):
    """`unexpected` says that the run ended badly, and that the test does not allow for it."""

    run_id: str
    status: RunStatus
    unexpected: bool
    unmet: list[Unmet]


def try_test(store: Store, test: Test, options: Options, observer: Observer | None = None) -> TestResult:
    """`store` must be the test's own. Relative paths start from the current folder. A refusal raises `PipecError`."""
    folder = Path(test.graph.folder)
    before = {"flow": flow_facts(test.graph.name, "", local_time(time.time()), str(folder))}
    graph = rewritten(test.graph, test.mocks, _values(test.given, before, "state."))
    inputs = _values(test.arguments, before)
    host = Host(observer=observer or Observer(), clock=VirtualClock())
    run = start.start(store, graph, inputs, folder=folder, file=None, options=options, host=host)
    if run.status == "cancelled" or (run.error and run.error.code in (UNMOCKED, MOCK_INVALID)):
        return TestResult(run.run_id, run.status, unexpected=True, unmet=[])
    reads = {name for each in test.expectations for name in compile_expression(each.condition).reads}
    if run.status != "completed" and reads.isdisjoint(("status", "error")):
        return TestResult(run.run_id, run.status, unexpected=True, unmet=[])
    seen = _variables(queries.show_run(store, run.run_id), test.graph)
    unmet = [found for each in test.expectations if (found := _unmet(each, seen))]
    return TestResult(run.run_id, run.status, unexpected=False, unmet=unmet)


def _values(expressions: Mapping[str, str], variables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    values = {}
    for name, text in expressions.items():
        try:
            values[name] = compile_expression(text)(variables)
        except ExpressionError as error:
            raise PipecError("input_invalid", f"the value for `{prefix}{name}`: {error.message}") from None
    return values


def _variables(run: RunDetails, graph: Graph) -> dict[str, Any]:
    """What an `expect` can read. `graph` is without the mocks."""
    actions = cache(partial(_action_of, Plan(graph)))
    return {
        "status": run.status,
        "output": run.outputs[VALUE] if graph.unnamed and run.outputs else run.outputs,
        "error": to_builtins(run.error),
        # The keys of other files' variables start with `file:`.
        "state": {name: value for name, value in run.state.items() if ":" not in name},
        "steps": {
            step.id: {name: to_builtins(getattr(step, name)) for name in STEP.fields if name != "with"}
            | {"with": _given_to_action(step, actions(without_passes(step.id)))}
            for step in run.steps
        },
    }


class _Action(Struct):
    binding: Binding
    constants: dict[str, Any]


def _action_of(plan: Plan, step: str) -> _Action | None:
    if not isinstance(node := node_of(plan.graph, step), StageNode | CallNode):
        return None
    return _Action(binding_in(plan.graph, node), plan.constants(node.module))


def _given_to_action(step: StepDetails, action: _Action | None) -> dict[str, Any] | None:
    """Worked out again from what the step recorded, since a mock leaves `with` out. None if that fails."""
    if action is None or step.arguments is None:
        return None
    reads = Reads(step.arguments, {}, {}, {}, action.constants)
    for path, value in (step.read or {}).items():
        root, _, name = path.partition(".")
        getattr(reads, root, {})[name] = value
    try:
        return action.binding.arguments(reads)
    except (StepError, KeyError):
        return None


def _unmet(expectation: Expectation, seen: Mapping[str, Any]) -> Unmet | None:
    condition = compile_expression(expectation.condition)
    try:
        value = condition(seen)
    except ExpressionError as error:
        problem: str | None = error.message
    else:
        if value is True:
            return None
        problem = None if value is False else "it gave neither true nor false"
    return Unmet(expectation.line, expectation.written, values_read(condition, seen), problem)
