"""Which recorded steps the next attempt repeats, and which of those may already have had their effect."""

from collections.abc import Iterable, Iterator
from math import inf

from pipec_model.graph.nodes import CallNode, Graph, Node, TaskNode
from pipec_runtime.plan import Block, Plan
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import node_of, owners_of, without_passes
from pipec_runtime.runs.error_routes import failures_passed_on
from pipec_runtime.scheduler.messages import Forget, Stop

_UNDER_WAY = ("running", "waiting")


def steps_of_node(past: dict[str, Row], name: str) -> list[str]:
    """The steps of a node inside loops, in every pass, if `name` is that node's and no step's own id."""
    if name in past and past[name].reason != "loop_body_not_entered":
        return []
    return [row.id for row in past.values() if "[" in row.id and name in (row.node, without_passes(row.id))]


def reopen(graph: Graph, past: dict[str, Row], first: list[str]) -> list[Row]:
    """Reset the unhandled failures, and the steps `first` with the loops and calls around them. Gives those rows.

    Without `first`, a failure that a `fail` task on its error route only passed on counts as unhandled too.
    What is downstream of them needs no change: it is outdated by their new stamps.
    """
    passed_on = [] if first else [row.id for row in failures_passed_on(graph, past, _unhandled(past))]
    for name in {*passed_on, *(owner for step in first + passed_on for owner in owners_of(step))}:
        past[name].status, past[name].handled = "failed", False
    reset = _unhandled(past)
    for row in reset:
        if not row.has_scopes:
            row.began = 0
        row.reopen()
    for row in (past[step] for step in first):
        row.reopen()
        row.began, row.forced = 0, True
        reset.append(row)
    return reset


def _unhandled(past: dict[str, Row]) -> list[Row]:
    return [
        row
        for row in past.values()
        if row.status == "failed" and not row.handled and not any(past[name].handled for name in owners_of(row.id))
    ]


def unskip(past: dict[str, Row], retrying: bool) -> tuple[list[Row], Forget]:
    """Make the steps pending again that a stop, or a failure which is now retried, kept from running.

    Gives their rows, and what to forget: the rows which say that their bodies were never entered.
    """
    reasons = ("run_stopped", "upstream_failed") if retrying else ("run_stopped",)
    reset = {
        row.id: row
        for row in past.values()
        if row.reason in reasons and not any(past[name].ended for name in owners_of(row.id))
    }
    for row in reset.values():
        row.status, row.reason = "pending", None
    unentered = (row for row in past.values() if row.reason == "loop_body_not_entered")
    inside = [row.id for row in unentered if any(name in reset for name in owners_of(row.id))]
    return list(reset.values()), Forget("", [past.pop(name).position for name in inside], range(0))


def lift_stops(past: dict[str, Row]) -> list[Row]:
    """Let the steps that were stopped singly run again. Gives their rows."""
    stopped = [row for row in past.values() if row.stays_stopped]
    for row in stopped:
        row.stopped_by = None
    return stopped


def stops_under_way(past: dict[str, Row]) -> list[Stop]:
    """Of the steps that were stopped singly and have not ended yet, such as a call whose `always` task waits."""
    return [Stop(row.stopped_by, row.id) for row in past.values() if row.stopped_by and row.status in _UNDER_WAY]


def unknown_outcomes(graph: Graph, past: dict[str, Row], stops: Iterable[Stop]) -> list[str]:
    """The steps that were cut off midway and are not idempotent, unless the try that they were part of is over.

    Nor do those count that a stop keeps from being repeated.
    """
    stopping = {stop.step for stop in stops}
    return [
        row.id
        for row in past.values()
        if row.outcome_unknown
        and not any(past[name].stays_stopped for name in (row.id, *owners_of(row.id)))
        and not any(past[name].ended or past[name].retry_at is not None for name in owners_of(row.id))
        and not (stopping and _is_reached(graph, row.id, stopping))
    ]


def nodes_that_may_run(plan: Plan, past: dict[str, Row]) -> Iterator[Node]:
    """All but those whose results are sure to hold. A loop's body counts until the loop has ended."""
    pending: list[tuple[Block, str | None]] = [(plan.block(), "")]
    unfollowed = set()
    while pending:
        block, prefix = pending.pop()
        floors = [0.0] * len(block.nodes)
        for planned in block.in_running_order():
            row = None if prefix is None else past.get(prefix + planned.id)
            floor = floors[(planned.first_of_group or planned).index]
            holds = row is not None and row.began > floor
            if holds and row and row.status in ("completed", "failed"):
                floor = row.ended
            else:
                if not row or row.status != "skipped" or row.reason == "run_stopped":
                    floor = inf
                for node in (each.node for each in planned.with_body()):
                    yield node
                    if not isinstance(node, CallNode):
                        continue
                    if holds and row and node is planned.node and not node.retry:
                        pending.append((plan.block(node.pipeline), f"{row.id}/"))
                    elif node.pipeline not in unfollowed:
                        unfollowed.add(node.pipeline)
                        pending.append((plan.block(node.pipeline), None))
            for index in planned.successors:
                floors[index] = max(floors[index], floor)


def _is_reached(graph: Graph, step: str, stopping: set[str | None]) -> bool:
    """A stop spreads inwards, from a step or with None from the run, as far as an `always` task."""
    for name in (step, *owners_of(step)):
        if name in stopping:
            return True
        if isinstance(node := node_of(graph, name), TaskNode) and node.always:
            return False
    return None in stopping
