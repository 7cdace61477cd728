"""Which loop's body holds each node.

A `for`'s body is its block. A declared loop's is all that arrows lead to from its entry, up to `end`, with whatever
else lies on a way from the entry back to `end`. A node that only reads the body stays outside, where it gets a list;
one that reads the entry or an `error` comes in. A block comes in whole, or not at all.

Read so, a connection that escapes would drag its target into the body. So a node that does not lead back to `end` is
left out if it follows the loop or serves another.
"""

from collections.abc import Iterator, Mapping
from functools import cache

from msgspec.structs import replace

from pipec_compiler.ir.wiring import Edge, Wiring
from pipec_model.graph.nodes import AFTER, ERROR, OK, OUTPUT
from pipec_model.traversal import reach


def find_bodies(wiring: Wiring, leaving: Mapping[str, list[Edge]]) -> dict[str, str]:
    """The innermost loop of each node that is in a body."""

    @cache
    def way_to(name: str) -> tuple[str, ...]:
        """The `for` loops around a node, from the outside in, and then the node."""
        if (block := wiring.blocks.get(name)) is None:
            return (name,)
        outer = way_to(block.source)
        return (*(outer if wiring.nodes[block.source].is_loop else outer[:-1]), name)

    in_blocks = {name: way[-2] for name in wiring.blocks if len(way := way_to(name)) > 1}
    if not any(node.is_declared_loop for node in wiring.nodes.values()):
        return in_blocks
    if not wiring.blocks:
        return _declared_bodies(wiring, leaving)
    # Seen from a declared loop, a `for` beside it is one node.
    level: dict[str, list[Edge]] = {name: [] for name in wiring.nodes}
    for edge in (*wiring.blocks.values(), *(edge for edges in leaving.values() for edge in edges)):
        pairs = zip(way_to(edge.source), way_to(edge.target), strict=False)
        if ends := next(((source, target) for source, target in pairs if source != target), None):
            port, input = edge.port if ends[0] == edge.source else OK, edge.input if ends[1] == edge.target else AFTER
            level[ends[0]].append(replace(edge, source=ends[0], port=port, target=ends[1], input=input))
        elif edge.source == edge.target:
            level[edge.source].append(edge)
    return in_blocks | _declared_bodies(wiring, level)


def _declared_bodies(wiring: Wiring, leaving: Mapping[str, list[Edge]]) -> dict[str, str]:
    """Between equal claims, the loop named first wins."""
    nodes = wiring.nodes
    loops = [_Loop(name, wiring, leaving) for name, node in nodes.items() if node.is_declared_loop]
    loop_of: dict[str, str] = {}
    for loop in loops:
        for name in loop.returning:
            loop_of.setdefault(name, loop.name)
    sources: dict[str, list[str]] = {name: [] for name in nodes}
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
        loop_of |= dict.fromkeys(loop.body(avoiding=following | foreign), loop.name)
    return loop_of


class _Loop:
    def __init__(self, name: str, wiring: Wiring, leaving: Mapping[str, list[Edge]]) -> None:
        self.name = name
        self._nodes = nodes = wiring.nodes
        self._blocks = wiring.blocks
        self._own_blocks = reach([name], lambda inner: [wiring.blocks[inner].source] if inner in wiring.blocks else [])
        self._leaving = leaving
        self.reached = reach(self._targets(name, entering=True), self._with_block)
        sources: dict[str, list[str]] = {member: [] for member in self.reached}
        last = []
        for member in self.reached:
            for edge in leaving[member]:
                if edge.target in sources:
                    sources[edge.target].append(member)
                elif edge.target == name and nodes[name].ends_pass(edge.input):
                    last.append(member)
        self.returning = reach(last, sources.__getitem__)

    def body(self, avoiding: set[str]) -> dict[str, None]:
        def inside(source: str) -> Iterator[str]:
            return (name for name in self._with_block(source, drawing=True) if name not in avoiding)

        return reach((name for name in self._targets(self.name, entering=True) if name not in avoiding), inside)

    def following(self) -> dict[str, None]:
        return reach(self._targets(self.name), self._targets)

    def _with_block(self, source: str, drawing: bool = False) -> Iterator[str]:
        yield from self._targets(source, drawing=drawing)
        if (block := self._blocks.get(source)) and block.source not in self._own_blocks:
            yield block.source

    def _targets(self, source: str, entering: bool = False, drawing: bool = False) -> Iterator[str]:
        """Where a node's edges lead: those that start a pass if `entering`, else the others.

        With `drawing`, only those count that take their targets into the body.
        """
        for edge in self._leaving[source]:
            stops = edge.target in (self.name, OUTPUT) or self._nodes[edge.target].ends_pass(edge.input)
            only_reads = drawing and edge.kind in ("argument", "read") and edge.port != ERROR
            if stops or (only_reads and edge.target not in self.returning):
                continue
            if self._nodes[source].starts_pass(edge.port) == entering:
                yield edge.target
