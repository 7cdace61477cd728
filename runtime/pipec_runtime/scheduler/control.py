"""What switches, calls and loops decide from their values, alike for a run and a dry run."""

from collections.abc import Callable
from typing import Any

from pipec_model.graph import nodes as graph
from pipec_model.graph.nodes import INDEX, OTHERWISE
from pipec_model.values.cel.evaluate import compile_expression, values_read
from pipec_model.values.data import describe
from pipec_model.values.types import Type
from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.ports import FlowFacts
from pipec_runtime.options import DEFAULT_ITERATIONS, Options
from pipec_runtime.plan import Block, PlanNode
from pipec_runtime.records.step_ids import pass_key
from pipec_runtime.scheduler.joins import Evaluation
from pipec_runtime.scheduler.tree import Step


def port_taken(step: Step, variables: dict[str, Any], read: dict[str, Any]) -> str:
    """`read` gets the values that the cases looked at, also if one of them fails."""
    for case, condition in step.plan.join.deferred.items():
        evaluation, text = Evaluation(condition, step.scope, dict(variables)), condition.expression.text
        read.update(values_read(compile_expression(text), evaluation.variables))
        read.update(
            (name, evaluation.variables[name])
            for name in condition.sources
            if "." in name and name not in evaluation.dead
        )
        if truth(evaluation.required_value(), text, f"case `{case}`"):
            return case
    return OTHERWISE


def frame_of_call(
    callee: Block, arguments: dict[str, Any], flow: FlowFacts, needs_check: Callable[[str, Type], bool]
) -> dict[str, Any]:
    frame = {}
    for name, port in callee.inputs.items():
        if name not in arguments:
            frame[name] = port.when_unconnected(flow)
        else:
            frame[name] = port.check(arguments[name]) if needs_check(name, port.type) else arguments[name]
    return frame


def frame_of_pass(loop: PlanNode, number: int, port: str, value: Any) -> dict[str, Any]:
    variables = loop.variables
    return {variables[name]: given for name, given in ((port, value), (INDEX, number)) if name in variables}


def keys_of(
    node: graph.ForNode,
    items: list[Any],
    key: Evaluation,
    value_of: Callable[[Evaluation], Any] = Evaluation.required_value,
) -> list[str]:
    """What stands between the brackets in the id of each pass."""
    numbers: dict[str, int] = {}
    for number, item in enumerate(items):
        key.variables |= {node.variable: item, "loop": {INDEX: number}}
        value = value_of(key)
        if type(value) not in (str, int):
            problem = f"{key.argument.label} must be a Text or Int, but for item {number} it is {describe(value)}"
            raise StepError("step_failed", problem)
        first = numbers.setdefault(pass_key(value), number)
        if first != number:
            problem = f"the key `{str(value)[:200]}` is repeated: items {first} and {number} both have it"
            raise StepError("step_failed", f"{problem}. Each pass needs a key of its own")
    return list(numbers)


def items_of(inputs: dict[str, Any], options: Options) -> list[Any]:
    items: list[Any] | None = next(iter(inputs.values()))
    if items is None:
        raise StepError("type_mismatch", "expected a list, got null")
    if len(items) > (most := options.max_items):
        raise StepError("limit_exceeded", f"the list has {len(items):,} items, and --max-items is {most:,}")
    return items


def result_of_list_loop(node: graph.BaseNode, items: list[Any], given: list[Any]) -> Any:
    if isinstance(node, graph.FilterNode):
        return [item for item, keep in zip(items, given, strict=True) if keep]
    return given if isinstance(node, graph.MapNode) else len(items)


def condition_holds(condition: str, variables: dict[str, Any], passes: int) -> bool:
    return truth(compile_expression(condition)(variables | {"loop": {INDEX: passes}}), condition, "the condition")


def may_pass_again(node: graph.WhileNode, passes: int, limit: int | None, options: Options) -> bool:
    """For a `while` whose condition holds. False where its `limit` just ends it."""
    if passes == limit and not node.fail_at_limit:
        return False
    if passes == limit:
        advice = "its `limit`"
    elif passes == options.max_iterations:
        advice = "--max-iterations"
    elif passes == DEFAULT_ITERATIONS and limit is None and options.max_iterations is None:
        advice = "the default; write a `limit`, or pass --max-iterations"
    else:
        return True
    raise StepError("limit_exceeded", f"the condition still holds after {passes:,} passes ({advice})")


def whole_number(expression: str, variables: dict[str, Any], what: str, least: int) -> int:
    return at_least(compile_expression(expression)(variables), what, least)


def at_least(value: Any, what: str, least: int) -> int:
    if type(value) is not int or value < least:
        raise StepError("step_failed", f"`{what}` must be a whole number from {least} up, but is {value!r:.60}")
    return value


def truth(value: Any, expression: str, what: str) -> bool:
    if not isinstance(value, bool):
        raise StepError("step_failed", f"{what} must give true or false, but `{expression}` gave {value!r:.60}")
    return value
