"""Which loop's body holds each node.

A body is all that is downstream of its loop's entry, up to `end`. Read so, a connection that escapes would drag its
target into the body. So a node that does not lead back to `end` is left out if it follows the loop or serves another.
"""

from collections.abc import Iterator, Mapping

from pipec_compiler.ir.wiring import Edge, Node
from pipec_model.graph.nodes import OUTPUT
from pipec_model.traversal import reach


def find_bodies(nodes: Mapping[str, Node], leaving: Mapping[str, list[Edge]]) -> dict[str, str]:
    """The loop of each node that is in a body. Between equal claims, the loop named first wins."""
    loops = [_Loop(name, nodes, leaving) for name, node in nodes.items() if node.is_loop]
    loop_of: dict[str, str] = {}
    for loop in loops:
        for name in loop.returning:
            loop_of.setdefault(name, loop.name)
    sources: dict[str, list[str]] = {name: [] for name in nodes} if loops else {}
    for name in sources:
        for edge in leaving[name]:
            if not nodes[name].starts_pass(edge.port):
                sources[edge.target].append(name)
    for loop in loops:
        dead_ends = loop.reached.keys() - loop.returning.keys()
        # Only what is also fed from outside can follow the loop, which spares most loops a search of all behind them.
        is_mixed = any(source not in loop.reached for name in dead_ends for source in sources[name])
        following = dead_ends & loop.following().keys() if is_mixed else set()
        foreign = {name for name in loop.reached if loop_of.get(name, loop.name) != loop.name}
        loop_of |= dict.fromkeys(loop.downstream(avoiding=following | foreign), loop.name)
    return loop_of


class _Loop:
    def __init__(self, name: str, nodes: Mapping[str, Node], leaving: Mapping[str, list[Edge]]) -> None:
        self.name = name
        self._nodes = nodes
        self._leaving = leaving
        self.reached = self.downstream(avoiding=set())
        sources: dict[str, list[str]] = {member: [] for member in self.reached}
        last = []
        for member in self.reached:
            for edge in leaving[member]:
                if edge.target in sources:
                    sources[edge.target].append(member)
                elif edge.target == name and nodes[name].ends_pass(edge.input):
                    last.append(member)
        self.returning = reach(last, sources.__getitem__)

    def downstream(self, avoiding: set[str]) -> dict[str, None]:
        def inside(source: str, entering: bool = False) -> Iterator[str]:
            return (name for name in self._targets(source, entering) if name not in avoiding)

        return reach(inside(self.name, entering=True), inside)

    def following(self) -> dict[str, None]:
        return reach(self._targets(self.name), self._targets)

    def _targets(self, source: str, entering: bool = False) -> Iterator[str]:
        """Where a node's edges lead: those that start a pass if `entering`, else the others."""
        for edge in self._leaving[source]:
            stops = edge.target in (self.name, OUTPUT) or self._nodes[edge.target].ends_pass(edge.input)
            if not stops and self._nodes[source].starts_pass(edge.port) == entering:
                yield edge.target
