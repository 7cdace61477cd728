"""The chain of steps that decided how long a run took.

It is read backwards from the step that ended last. What held a step up is the last step to end before it began: the
one whose result it needed, or whose place in the lane or among the jobs it took.
"""

from bisect import bisect_right

from msgspec import Struct

from pipec_model.graph.nodes import CallNode, Graph, LoopNode
from pipec_runtime.records.row import Row
from pipec_runtime.records.step_ids import node_of, without_passes

# Steps that end this close together may share a commit, so their times do not tell which one was waited for.
_SAME_MOMENT = 0.002
_MOST_COMPARED = 64


class Span(Struct, frozen=True, gc=False):
    """When a step worked, in seconds since 1970."""

    step: str
    started_at: float
    ended_at: float


class CriticalPath:
    """Give it each of a run's rows, then ask for `spans`."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._spans: list[Span] = []
        self._holds_steps: dict[str, bool] = {}
        flows = [graph, *graph.pipelines.values()]
        self._edges = {(edge.source, edge.target) for flow in flows for edge in flow.edges}

    def add(self, row: Row) -> None:
        if row.started_at is None or row.ended_at is None or row.status == "skipped":
            return
        if (shape := without_passes(row.id)) not in self._holds_steps:
            self._holds_steps[shape] = isinstance(node_of(self._graph, shape), CallNode | LoopNode)
        if not self._holds_steps[shape]:
            self._spans.append(Span(row.id, row.started_at, row.ended_at))

    def spans(self) -> list[Span]:
        """In running order."""
        spans = sorted(self._spans, key=lambda span: span.ended_at)
        ends, path, place = [span.ended_at for span in spans], [], len(spans) - 1
        while place >= 0:
            path.append(current := spans[place])
            place = bisect_right(ends, current.started_at, hi=place) - 1
            earlier = range(place, max(place - _MOST_COMPARED, -1), -1)
            rivals = (each for each in earlier if ends[place] - ends[each] < _SAME_MOMENT)
            place = next((each for each in rivals if self._feeds(spans[each].step, current.step)), place)
        return path[::-1]

    def _feeds(self, source: str, target: str) -> bool:
        """Whether a connection joins the two steps, or the loops and calls that they are in."""
        for one, other in zip(source.split("/"), target.split("/"), strict=False):
            if one != other:
                return (without_passes(one), without_passes(other)) in self._edges
        return False
