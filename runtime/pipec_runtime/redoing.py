"""Which recorded steps the next attempt repeats, and which of those may already have had their effect."""

import re
from collections.abc import Iterator

from pipec_model.graph.nodes import Graph, TaskNode
from pipec_runtime.history import node_of
from pipec_runtime.row import Row


def reopen(past: dict[str, Row], first: str | None) -> list[Row]:
    """Reset the unhandled failures, and the step `first` with the loops and calls around it. Gives those rows.

    What is downstream of them needs no change: it is outdated by their new stamps.
    """
    around = [past[name] for name in _enclosing(first)] if first else []
    for row in around:
        row.status, row.handled = "failed", False
    reset = [
        row
        for row in past.values()
        if row.status == "failed" and not row.handled and not any(past[name].handled for name in _enclosing(row.id))
    ]
    for row in reset:
        if not row.has_scopes:
            row.began = 0
        row.reopen()
    if first is not None:
        past[first].reopen()
        past[first].began, past[first].forced = 0, True
        reset.append(past[first])
    return reset


def lift_stops(past: dict[str, Row]) -> list[Row]:
    """Let the steps that were stopped singly run again. Gives their rows."""
    stopped = [row for row in past.values() if row.stays_stopped]
    for row in stopped:
        row.stopped_by = None
    return stopped


def unknown_outcomes(past: dict[str, Row], stopping: str | None = None) -> list[str]:
    """The steps that were cut off midway and are not idempotent, unless the try that they were part of is over.

    Nor do those count that will not be repeated, as they are in a step that stays stopped, or in the step `stopping`.
    """
    return [
        row.id
        for row in past.values()
        if row.outcome_unknown
        and not any(name == stopping or past[name].stays_stopped for name in (row.id, *_enclosing(row.id)))
        and not any(past[name].ended or past[name].backing_off for name in _enclosing(row.id))
    ]


def runs_after_a_stop(graph: Graph, step: str) -> bool:
    nodes = (node_of(graph, name) for name in (step, *_enclosing(step)))
    return any(isinstance(node, TaskNode) and node.always for node in nodes)


def _enclosing(step: str) -> Iterator[str]:
    """The loops and calls that a step is inside."""
    return (step[: found.start()] for found in re.finditer(r"(\[\d+\])?/", step))
