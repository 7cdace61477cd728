"""What settled connections mean for their target: its inputs, or the reason to skip it."""

import json
from collections.abc import Iterable
from typing import Any

from pipec_model.graph.nodes import ListLoopNode
from pipec_model.values.types import Channel
from pipec_runtime.jobs.job import StepError
from pipec_runtime.jobs.ports import FlowFacts
from pipec_runtime.plan import Inlet, Join, PlanNode, Source
from pipec_runtime.records.run import SkipReason
from pipec_runtime.scheduler.tree import Mark, Scope

# Where several dead connections could explain a skip, the one that says most does.
_TELLING_FIRST: tuple[SkipReason, ...] = ("upstream_failed", "run_stopped", "not_selected", "branch_not_taken")


def mark_of(scope: Scope, source: Source) -> Mark:
    mark: Mark = (scope.outer if source.outside else scope).marks[source.index]
    return mark


def marks_for(scope: Scope, plan: PlanNode) -> dict[Source, Mark]:
    """Of all that a node waits for."""
    marks = {source: mark_of(scope, source) for source in plan.join.sources}
    for source in plan.body_sources:
        marks[source] = scope.marks[source.index]
    return marks


def most_telling(marks: Iterable[Mark]) -> SkipReason:
    return min((mark.reason for mark in marks), key=_TELLING_FIRST.index)


def reason_to_skip(join: Join, marks: dict[Source, Mark]) -> SkipReason | None:
    dead = [
        source
        for inlet in join.inlets
        if not inlet.port.optional and not any(marks[source].exit == source.exit for source in inlet.sources)
        for source in inlet.sources
    ]
    delivered = {
        group for each in join.orderings if marks[each.source].exit == each.source.exit for group in each.groups
    }
    dead += [
        each.source
        for each in join.orderings
        if marks[each.source].exit != each.source.exit and delivered.isdisjoint(each.groups)
    ]
    return most_telling(marks[source] for source in dead) if dead else None


def node_inputs(scope: Scope, plan: PlanNode, given: dict[str, Any], flow: FlowFacts) -> dict[str, Any]:
    """`given` replaces connections that a partial run cuts off."""
    inputs = {}
    takes_list = isinstance(plan.node, ListLoopNode)
    for inlet in plan.join.inlets:
        port = inlet.port
        if port.name in given:
            inputs[port.name] = given[port.name]
        elif not inlet.sources:
            inputs[port.name] = port.when_unconnected(flow)
        elif not isinstance(port.type, Channel):
            inputs[port.name] = delivered_value(scope, inlet, as_list=takes_list)[1]
        takes_list = False
    return inputs


def delivered_value(scope: Scope, inlet: Inlet, as_list: bool = False) -> tuple[bool, Any]:
    """Whether the port got a value, and that value."""
    values = []
    needs_check = False
    for source in inlet.sources:
        home = scope.outer if source.outside else scope
        if home.marks[source.index].exit == source.exit and source.variable is not None:
            values.append(home.frame.get(source.variable))
            needs_check |= source.needs_check
    if not values:
        return False, None
    value = values if inlet.port.port.gather else values[0]
    if needs_check:
        value = inlet.port.check(_array(inlet, value) if as_list else value)
    return True, value


def _array(inlet: Inlet, value: Any) -> Any:
    """A list loop also takes text that holds an array."""
    try:
        found = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        found = value
    if not isinstance(found, list) and not (found is None and inlet.port.optional):
        raise StepError("type_mismatch", f"input `{inlet.port.name}`: expected a list, got {json.dumps(value)[:80]}")
    return found
