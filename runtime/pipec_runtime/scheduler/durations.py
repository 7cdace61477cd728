"""How long a try may take, and how long to wait before the next."""

from random import Random
from typing import Any

from pipec_grammar.errors import MAX_SECONDS
from pipec_model.graph.nodes import Retry, TaskNode
from pipec_model.values.cel.evaluate import compile_expression
from pipec_model.values.times import Duration
from pipec_model.values.types import DURATION
from pipec_runtime.jobs.binding import evaluate
from pipec_runtime.jobs.job import Failed, StepError
from pipec_runtime.jobs.results import checker
from pipec_runtime.plan import Plan
from pipec_runtime.scheduler.tree import Step

MAX_BACKOFF = 300.0


def seconds_of(expression: str, variables: dict[str, Any], what: str) -> float:
    """Raises `StepError`, as do the others here. A time that has passed already is no wait at all."""
    text = checker(DURATION, what)(evaluate(compile_expression(expression), variables))
    seconds = Duration.parse(text).to_python().total_seconds()
    if seconds > MAX_SECONDS:
        raise StepError("step_failed", f"{what} is {text}, and may be at most 100 years")
    return max(seconds, 0.0)


def timeout_of(plan: Plan, step: Step, node: TaskNode) -> float | None:
    if node.timeout_expression is None:
        return node.timeout
    if not (seconds := seconds_of(node.timeout_expression, _variables(plan, step), "its `timeout`")):
        raise StepError("step_failed", f"its `timeout`, `{node.timeout_expression}`, must be longer than no time")
    return seconds


def wait_before_retry(plan: Plan, step: Step, retry: Retry, failure: Failed, run_id: str) -> float:
    if failure.retry_after is not None:
        return failure.retry_after
    wait, doublings = retry.backoff, min(step.row.retries_used, 64)
    if expression := retry.backoff_expression:
        wait = seconds_of(expression, _variables(plan, step), "its `backoff`")
        # Such an expression says itself how the wait grows.
        doublings = 0 if "attempt" in compile_expression(expression).reads - step.inputs.keys() else doublings
    wait = min(wait * 2.0**doublings, max(MAX_BACKOFF, wait))
    # Seeded, so that the scheduler stays a function of its events.
    return wait * Random(f"{run_id} {step.row.id} {step.row.attempts}").uniform(0.5, 1) if retry.jitter else wait


def _variables(plan: Plan, step: Step) -> dict[str, Any]:
    return {**plan.constants(step.plan.node.module), "attempt": step.row.attempts, **step.inputs}
