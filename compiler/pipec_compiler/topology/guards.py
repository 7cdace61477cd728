"""Under which outcomes each node runs, and which ordering edges stand in for each other."""

from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from pipec_compiler.topology.decisions import ANYTHING, Decisions, Guard, lowest_position
from pipec_compiler.topology.shape import Shape
from pipec_compiler.wiring import Edge
from pipec_model.graph.nodes import AFTER, ERROR, INPUT, OUTPUT
from pipec_model.values.types import UNKNOWN, Nullable


class Guards:
    """The guards of a pipeline with no cycle.

    A node is absent from `of_node` when a mistake upstream hides its guard. Those in `unreachable` are such mistakes:
    their guards leave nothing at some decision.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.decisions = Decisions(shape)
        self.of_node: dict[str, Guard] = {INPUT: ANYTHING}
        self.unreachable: dict[str, Guard] = {}
        self.alternatives: dict[str, list[list[str]]] = {}
        self._in_doubt = {name for name, _ in shape.wiring.loose_targets}
        for name in [*shape.order, OUTPUT]:
            self._settle(name)

    def of_edges(self, edges: list[Edge]) -> dict[Edge, Guard]:
        """The guards of those edges whose guards are known."""
        known = (edge for edge in edges if edge.source in self.of_node)
        return {edge: self.decisions.narrow(self.of_node[edge.source], edge) for edge in known}

    def _settle(self, name: str) -> None:
        shape = self._shape
        if name in self._in_doubt or shape.nodes[name].kind == "unknown":
            return
        if name != OUTPUT and (groups := self._alternatives(shape.feeds[name].get(AFTER, []))):
            self.alternatives[name] = [[edge.origin for edge in group] for group in groups]
        needs = [self.of_node.get(shape.loop_of[name])] if name in shape.loop_of else []
        needs += [self._need(name, input, edges) for input, edges in shape.feeds[name].items()]
        for member in shape.bodies.get(name, ()):
            for input, edges in shape.feeds[member].items():
                if all(shape.entered_loop(edge) == name for edge in edges):
                    needs.append(self._need(member, input, edges))
        guard = ANYTHING
        for need in needs:
            if need is None:
                return
            # Taking the first as it is lets a chain of nodes share one number.
            guard = guard | need if guard else need
        (self.unreachable if self.decisions.is_impossible(guard) else self.of_node)[name] = guard

    def _need(self, name: str, input: str, edges: list[Edge]) -> Guard | None:
        """What must hold for one port to let its node run."""
        node = self._shape.nodes[name]
        wanted = node.takes(input)
        if node.always or node.ends_pass(input) or isinstance(wanted, Nullable):
            return ANYTHING
        guards = self.of_edges(edges)
        if len(guards) < len(edges) or wanted == UNKNOWN:
            return None
        if input != AFTER or len(edges) == 1:
            return reduce(and_, guards.values())
        with_stand_ins = dict(guards)
        for group in self._alternatives(edges):
            union = reduce(and_, (guards[edge] for edge in group))
            for edge in group:
                with_stand_ins[edge] &= union
        return reduce(or_, with_stand_ins.values())

    def _alternatives(self, edges: list[Edge]) -> list[list[Edge]]:
        """Groups of mutual alternatives, in written order, that between them hold every such pair."""
        if len(edges) < 2:
            return []
        guards = {edge: guard for edge, guard in self.of_edges(edges).items() if guard != ANYTHING}
        if len(guards) < 2:
            return []
        ranked = sorted(guards, key=guards.__getitem__)
        later = list(self.decisions.exclusive_with_later([guards[edge] for edge in ranked]))
        later_errors = 0
        for position in reversed(range(len(ranked))):
            if ranked[position].port == ERROR:
                later[position] |= later_errors
                later_errors |= 1 << position
        written = {edge: number for number, edge in enumerate(edges)}
        groups = sorted(sorted(written[ranked[position]] for position in clique) for clique in _cliques(later))
        return [[edges[number] for number in group] for group in groups]


def _cliques(later: list[int]) -> Iterator[list[int]]:
    """Cover a graph's edges with cliques, greedily. `later[i]` holds the neighbours of i that follow it, as bits."""
    uncovered = list(later)
    for first in range(len(later)):
        while uncovered[first]:
            clique, members, candidates = [first], 0, later[first]
            while candidates:
                member = lowest_position(candidates & uncovered[first] or candidates)
                clique.append(member)
                members |= 1 << member
                candidates &= later[member]
            for member in clique:
                uncovered[member] &= ~members
            yield clique
