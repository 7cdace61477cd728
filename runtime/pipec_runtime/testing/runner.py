"""Runs one test, and judges its run."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import VALUE
from pipec_model.graph.testing import STEP, Expectation, Test
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression, values_read
from pipec_runtime.driver.attempt import Host
from pipec_runtime.driver.clock import VirtualClock
from pipec_runtime.history import queries
from pipec_runtime.options import Options
from pipec_runtime.records.run import RunDetails, RunStatus, local_time
from pipec_runtime.runs import start
from pipec_runtime.scheduler.run_state import flow_facts
from pipec_runtime.stages.mock import MOCK_INVALID, UNMOCKED
from pipec_runtime.store import Store
from pipec_runtime.testing.rewrite import rewritten


class Unmet(Struct):
    """An `expect` that was false, or that could not be evaluated because of `problem`."""

    line: int
    source: str
    read: dict[str, Any]
    problem: str | None = None


class Verdict(Struct):
    """`unexpected` says that the run ended badly, and that the test does not allow for it."""

    run_id: str
    status: RunStatus
    unexpected: bool
    unmet: list[Unmet]


def try_test(store: Store, test: Test, options: Options) -> Verdict:
    """`store` must be the test's own. Relative paths start from the current folder. A refusal raises `PipecError`."""
    folder = Path(test.graph.folder)
    before = {"flow": flow_facts(test.graph.name, "", local_time(time.time()), str(folder))}
    graph = rewritten(test.graph, test.mocks, _values(test.given, before, "state."))
    inputs = _values(test.arguments, before)
    run = start.start(store, graph, inputs, folder=folder, file=None, options=options, host=Host(clock=VirtualClock()))
    if run.status == "cancelled" or (run.error and run.error.code in (UNMOCKED, MOCK_INVALID)):
        return Verdict(run.run_id, run.status, unexpected=True, unmet=[])
    reads = {name for each in test.expectations for name in compile_expression(each.condition).reads}
    if run.status != "completed" and reads.isdisjoint(("status", "error")):
        return Verdict(run.run_id, run.status, unexpected=True, unmet=[])
    seen = _seen(queries.show_run(store, run.run_id), graph.unnamed)
    unmet = [found for each in test.expectations if (found := _unmet(each, seen))]
    return Verdict(run.run_id, run.status, unexpected=False, unmet=unmet)


def _values(expressions: Mapping[str, str], variables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    values = {}
    for name, text in expressions.items():
        try:
            values[name] = compile_expression(text)(variables)
        except ExpressionError as error:
            raise PipecError("input_invalid", f"the value for `{prefix}{name}`: {error.message}") from None
    return values


def _seen(run: RunDetails, unnamed: bool) -> dict[str, Any]:
    return {
        "status": run.status,
        "output": run.outputs[VALUE] if unnamed and run.outputs else run.outputs,
        "error": to_builtins(run.error),
        # The keys of other files' variables start with `file:`.
        "state": {name: value for name, value in run.state.items() if ":" not in name},
        "steps": {step.id: {name: to_builtins(getattr(step, name)) for name in STEP.fields} for step in run.steps},
    }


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
