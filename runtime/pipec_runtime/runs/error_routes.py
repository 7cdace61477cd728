"""Finds the failures that a `fail` task only passed on, since a retry of that task alone would fail again."""

from collections import defaultdict
from collections.abc import Iterator

from pipec_model.graph import stages
from pipec_model.graph.nodes import ERROR, Flow, Graph, StageNode, all_edges, branch_of
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import node_of, owners_of

# The node and port behind each connection into a node.
_Sources = dict[str, list[tuple[str, str]]]
# By a scope and a node inside its loops, the completed steps that a reader there gets as a list.
_Lists = dict[tuple[str, str], list[Row]]


def failures_passed_on(graph: Graph, past: dict[str, Row], failed: list[Row]) -> list[Row]:
    """The handled failures whose error routes led to a `fail` task among these steps, directly or through others."""
    sources: dict[int, _Sources] = {}
    for flow in (graph, *graph.pipelines.values()):
        sources |= dict.fromkeys(map(id, flow.nodes), _sources_in(flow))
    found: dict[str, Row] = {}
    pending, lists, causes = list(failed), _lists_in(past), _failures_inside(past)
    while pending:
        row = pending.pop()
        pending += causes.pop(row.id, [])
        node = node_of(graph, row.id)
        if isinstance(node, StageNode) and node.stage == stages.FAIL:
            new = [each for each in _errors_taken(row, sources[id(node)], past, lists) if each.id not in found]
            found.update((each.id, each) for each in new)
            pending += new
    return list(found.values())


def _sources_in(flow: Flow) -> _Sources:
    sources: _Sources = defaultdict(list)
    for edge in all_edges(flow):
        sources[edge.target].append((edge.source, edge.port))
    for member, (switch, case) in branch_of(flow).items():
        sources[member].append((switch, case))
    return sources


def _lists_in(past: dict[str, Row]) -> _Lists:
    lists: _Lists = defaultdict(list)
    for row in past.values():
        scope = row.id.rpartition("/")[0]
        while row.status == "completed" and scope.endswith("]"):
            scope = scope.rpartition("/")[0]
            lists[scope, row.node].append(row)
    return lists


def _failures_inside(past: dict[str, Row]) -> dict[str | None, list[Row]]:
    """By a loop or call, the steps that failed it. One of them may be a `fail` task too."""
    inside: dict[str | None, list[Row]] = defaultdict(list)
    for row in past.values():
        if row.status == "failed" and not row.handled:
            inside[next(owners_of(row.id), None)].append(row)
    return inside


def _errors_taken(start: Row, sources: _Sources, past: dict[str, Row], lists: _Lists) -> Iterator[Row]:
    """Walks back along the connections, but not past a step where an error route has rejoined the usual one."""
    pending, seen = [start], {start.id}
    while pending:
        row = pending.pop()
        before = [(found, port) for node, port in sources[row.node] for found in _in_sight(row, node, past, lists)]
        if row is not start and any(_died_of_a_failure(source, port) for source, port in before):
            continue
        for source, port in before:
            if port == ERROR and source.status == "failed":
                yield source
            elif port != ERROR and source.status != "skipped" and source.id not in seen:
                seen.add(source.id)
                pending.append(source)


def _in_sight(row: Row, node: str, past: dict[str, Row], lists: _Lists) -> list[Row]:
    """The steps of that node in the row's own scope or its loops, or in the nearest scope around it."""
    scope = row.id
    while scope:
        scope = scope.rpartition("/")[0]
        if found := past.get(f"{scope}/{node}" if scope else node):
            return [found]
        if (scope, node) in lists:
            return lists[scope, node]
    return []


def _died_of_a_failure(source: Row, port: str) -> bool:
    return port != ERROR and (source.status == "failed" or source.reason == "upstream_failed")
