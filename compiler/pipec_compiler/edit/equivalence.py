"""Whether nodes do the same from inside a call.

A call runs or is skipped as a whole, once all that enters it has settled. So every moved node must need all that the
call needs. What a node or an edge *needs* is a set of conditions: it runs or delivers exactly when all of them hold.
That each output is then delivered is left to the check of the new pipeline.
"""

from collections.abc import Set

from pipec_compiler import ir
from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.shape import Shape
from pipec_model.graph.nodes import AFTER, ERROR
from pipec_model.values.types import Nullable

_Conditions = frozenset[str]


def can_be_called(pipeline: ir.Pipeline, moved: Set[str]) -> bool:
    assert pipeline.wiring
    assert pipeline.layout
    shape = Shape(pipeline.wiring)
    edges = (*shape.edges, *shape.wiring.blocks.values())
    entering = [edge for edge in edges if edge.target in moved and edge.source not in moved]
    leaving = [edge for edge in shape.edges if edge.source in moved and edge.target not in moved]
    # Clean-up runs after failures that a call would hide from it, or that come before the call starts.
    cleans_up = any(shape.nodes[name].always for name in (*moved, *(edge.target for edge in leaving)))
    if (
        shape.has_cycle
        or cleans_up
        or _uses_signals([pipeline.members[name] for name in moved & pipeline.members.keys()])
    ):
        return False
    needs = _Needs(shape, pipeline.layout.alternatives.keys())
    of_call = frozenset[str]().union(*map(needs.of_edge, entering))
    ordering = (edge for edge in leaving if shape.carried(edge) is None or edge.input == AFTER)
    return all(of_call <= needs.of_node[name] for name in moved) and all(
        needs.of_edge(edge) <= of_call for edge in ordering
    )


def keeps_order(before: ir.Pipeline, after: ir.Module, callee: str) -> bool:
    """Whether the same nodes share one lane, and take it in the same order."""
    outer, inner = _lane(after.pipelines[before.name]), _lane(after.pipelines[callee])
    joined = [each for name in outer for each in (inner if name == callee else [name])]
    return _lane(before) == joined


def _lane(pipeline: ir.Pipeline) -> list[str]:
    assert pipeline.wiring
    assert pipeline.layout
    # Blocks are left out, since those with no name are numbered anew in each pipeline.
    return [name for name in pipeline.layout.order if name in pipeline.members and name not in pipeline.wiring.parallel]


def _uses_signals(nodes: list[ir.WithPorts]) -> bool:
    """Signals join nodes where no edge shows it, so a call's further waiting could leave both sides stuck."""
    seen = set(nodes)
    while nodes:
        match nodes.pop():
            case ir.Task(action=ir.Wait() | ir.Signal()):
                return True
            case ir.Task(action=ir.Call(callee=callee)):
                inner: set[ir.WithPorts] = {callee}
            case ir.Pipeline(members=members):
                inner = set(members.values())
            case _:
                inner = set()
        nodes += inner - seen
        seen |= inner
    return False


class _Needs:
    """A condition is a port that may be dead, or else a node whose running no set of ports describes."""

    def __init__(self, shape: Shape, with_alternatives: Set[str]) -> None:
        self._shape = shape
        self._with_alternatives = with_alternatives
        self._may_fail = {edge.source for edge in shape.edges if edge.port == ERROR}
        self._entering: dict[str | None, list[Edge]] = {}
        for edge in shape.edges:
            self._entering.setdefault(shape.entered_loop(edge), []).append(edge)
        self.of_node: dict[str, _Conditions] = {}
        for name in shape.order:
            self.of_node[name] = self._work_out(name)

    def of_edge(self, edge: Edge) -> _Conditions:
        edge = self._shape.lifted(edge)
        needed = self.of_node.get(edge.source, frozenset())
        if self._shape.starts_pass(edge):
            return needed | {f"a pass of {edge.source}"}
        decides = edge.source in self._may_fail or self._shape.nodes[edge.source].kind == "switch"
        return needed | {edge.origin} if decides else needed

    def _work_out(self, name: str) -> _Conditions:
        node = self._shape.nodes[name]
        needed: set[str] = set()
        involved = set[str]().union(*map(self.of_edge, self._entering.get(name, ())))
        for port, edges in self._shape.feeds[name].items():
            if node.ends_pass(port):
                continue
            each = [self.of_edge(edge) for edge in edges]
            involved.update(*each)
            if port == AFTER and name not in self._with_alternatives and not node.always:
                needed.update(*each)
            elif not (node.always or isinstance(node.takes(port), Nullable)):
                needed |= frozenset.intersection(*each)
        if block := self._shape.wiring.blocks.get(name):
            needed |= self.of_edge(block)
            involved |= needed
        for port, argument in self._shape.wiring.arguments.get(name, {}).items():
            for alternatives in argument.needs:
                each = [self.of_edge(edge) for edge in alternatives]
                involved.update(*each)
                if not (node.always or isinstance(node.takes(port), Nullable)):
                    needed |= frozenset.intersection(*each)
        return frozenset(needed if involved == needed else needed | {name})
