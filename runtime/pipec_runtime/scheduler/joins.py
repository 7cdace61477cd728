"""What settled connections mean for their target: its inputs, or the reason to skip it."""

import json
from collections.abc import Iterable
from typing import Any

from pipec_model.graph.nodes import ListLoopNode
from pipec_model.values.cel.evaluate import ExpressionError
from pipec_model.values.types import Channel
from pipec_runtime.jobs.job import StepError
from pipec_runtime.plan import Argument, Inlet, Join, PlanNode, Source
from pipec_runtime.plan.expressions import NONE_DEAD, DeadValue
from pipec_runtime.records.run import SkipReason
from pipec_runtime.scheduler.run_state import RunState
from pipec_runtime.scheduler.tree import Mark, Scope, Step

# Where several dead connections could explain a skip, the one that says most does.
_TELLING_FIRST: tuple[SkipReason, ...] = ("upstream_failed", "run_stopped", "not_selected", "branch_not_taken")


def mark_of(scope: Scope, source: Source) -> Mark:
    mark: Mark = scope.up(source.up).marks[source.index]
    return mark


def marks_for(scope: Scope, plan: PlanNode) -> dict[Source, Mark]:
    """Of all that a node waits for."""
    return {source: (scope.up(source.up) if source.up else scope).marks[source.index] for source in plan.all_sources}


def most_telling(marks: Iterable[Mark]) -> SkipReason:
    return min((mark.reason for mark in marks), key=_TELLING_FIRST.index)


def reason_to_skip(join: Join, marks: dict[Source, Mark]) -> SkipReason | None:
    def is_dead(source: Source) -> bool:
        return marks[source].exit != source.exit

    dead = []
    for inlet in join.inlets:
        if inlet.argument is None and not inlet.optional and all(map(is_dead, inlet.sources)):
            dead += inlet.sources
    for argument in required_arguments(join):
        aliases = frozenset(alias for alias, source in argument.sources.items() if is_dead(source))
        if aliases and argument.expression.is_dead(aliases):
            dead += [argument.sources[alias] for alias in aliases]
    delivered = {group for each in join.orderings if not is_dead(each.source) for group in each.groups}
    dead += [each.source for each in join.orderings if is_dead(each.source) and delivered.isdisjoint(each.groups)]
    return most_telling(marks[source] for source in dead) if dead else None


def required_arguments(join: Join) -> list[Argument]:
    """The expressions that skip their node when they are dead."""
    return [
        *(inlet.argument for inlet in join.inlets if inlet.argument and not inlet.optional),
        *join.deferred.values(),
    ]


def node_inputs(run: RunState, step: Step, given: dict[str, Any]) -> dict[str, Any]:
    """`given` replaces what connections and arguments would bring."""
    scope, plan, inputs = step.scope, step.plan, {}
    takes_list = isinstance(plan.node, ListLoopNode)
    for inlet in plan.join.inlets:
        port = inlet.port
        if port.name in given:
            inputs[port.name] = given[port.name]
        elif inlet.argument is not None:
            found, inputs[port.name] = computed_value(run, scope, step.row.id, inlet)
            if not (found or inlet.optional or plan.always):
                raise _got_no_value(inlet.argument)
        elif not inlet.sources:
            inputs[port.name] = port.when_unconnected(lambda: run.flow(scope.block, step.row.id))
        elif not isinstance(port.type, Channel):
            inputs[port.name] = delivered_value(scope, inlet, as_list=takes_list)[1]
        takes_list = False
    return inputs


def delivered_value(scope: Scope, inlet: Inlet, as_list: bool = False) -> tuple[bool, Any]:
    """Whether a port with no argument got a value, and that value."""
    values = []
    needs_check = False
    for source in inlet.sources:
        home = scope.up(source.up) if source.up else scope
        if home.marks[source.index].exit == source.exit and source.variable is not None:
            values.append(home.frame.get(source.variable))
            needs_check |= source.needs_check
    if not values:
        return False, None
    value = values if inlet.port.port.gather else values[0]
    if needs_check:
        value = checked(inlet, _array(inlet, value) if as_list else value)
    return True, value


def computed_value(run: RunState, scope: Scope, step: str, inlet: Inlet) -> tuple[bool, Any]:
    """Whether a port's argument is alive, and its checked value."""
    argument = inlet.argument
    assert argument is not None
    try:
        value = Evaluation(argument, scope, run.variables(argument, scope, step)).value()
    except DeadValue:
        return False, None
    return True, checked(inlet, value)


def checked(inlet: Inlet, value: Any) -> Any:
    """What a port is given, as the port's type has it."""
    if type(value) not in (list, dict) or inlet.checked[0] is not value:
        label = inlet.argument.label if inlet.argument else ""
        inlet.checked = value, inlet.port.check(value, label, unchanging=True)
    return inlet.checked[1]


class Evaluation:
    """An argument in one scope. It adds the values of its delivered connections to `variables`."""

    def __init__(self, argument: Argument, scope: Scope, variables: dict[str, Any]) -> None:
        self.argument = argument
        self.variables = variables
        self.dead = NONE_DEAD
        for alias, source in argument.sources.items():
            home = scope.up(source.up) if source.up else scope
            if home.marks[source.index].exit == source.exit:
                variables[alias] = home.frame.get(source.variable or "")
            else:
                self.dead |= {alias}

    def value(self) -> Any:
        """Raises `DeadValue` or `StepError`."""
        try:
            return self.argument.expression(self.variables, self.dead)
        except ExpressionError as error:
            label = self.argument.label
            raise StepError("step_failed", f"in {label}: {error.message}" if label else error.message) from None

    def required_value(self) -> Any:
        try:
            return self.value()
        except DeadValue:
            raise _got_no_value(self.argument) from None


def _got_no_value(argument: Argument) -> StepError:
    return StepError("step_failed", f"{argument.label} got null before `??`, and nothing after it")


def _array(inlet: Inlet, value: Any) -> Any:
    """A list loop also takes text that holds an array."""
    try:
        found = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        found = value
    if not isinstance(found, list) and not (found is None and inlet.port.optional):
        raise StepError("type_mismatch", f"input `{inlet.port.name}`: expected a list, got {json.dumps(value)[:80]}")
    return found
