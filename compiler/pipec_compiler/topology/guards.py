"""Under which outcomes each node runs, and which ordering edges stand in for each other."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from pipec_compiler.ir.wiring import Edge, Node
from pipec_compiler.topology.decisions import ANYTHING, Decisions, Guard, lowest_position
from pipec_compiler.topology.shape import Shape
from pipec_model.graph.nodes import AFTER, END, ERROR, INPUT, OUTPUT
from pipec_model.values.types import UNKNOWN, Nullable

# Edges of which at least one must deliver.
Need = list[Edge]


class Guards:
    """What each node needs in order to run, and the guard that this comes to.

    A node is absent from `of_node` when a mistake in it or upstream hides its guard: a cycle, a connection that did not
    resolve, or a `malformed` loop. So is one in `unreachable`, whose guard leaves nothing at some decision.
    """

    def __init__(self, shape: Shape, malformed: set[str]) -> None:
        self._shape = shape
        self.decisions = Decisions(shape)
        self._has_decisions = bool(self.decisions)
        self.needs: dict[str, list[Need]] = {INPUT: []}
        self.of_node: dict[str, Guard] = {INPUT: ANYTHING}
        self.unreachable: dict[str, Guard] = {}
        self.alternatives: dict[str, list[list[str]]] = {}
        self._in_doubt = malformed | {name for name, _ in shape.wiring.loose_targets}
        for name in [*shape.startable, OUTPUT]:
            self._settle(name)

    def of_edge(self, edge: Edge) -> Guard:
        return self.decisions.narrow(self.of_node[edge.source], edge)

    def of_need(self, need: Need) -> Guard:
        return reduce(and_, map(self.of_edge, need))

    def known(self, edges: list[Edge]) -> list[Edge]:
        """Those edges whose guards are known."""
        return [edge for edge in edges if edge.source in self.of_node]

    def _settle(self, name: str) -> None:
        shape = self._shape
        guard = self.of_node.get(shape.loop_of.get(name, INPUT))
        if guard is None or name in self._in_doubt or shape.nodes[name].kind == "unknown":
            return
        ordering = shape.feeds[name].get(AFTER)
        groups = self._alternatives(ordering) if ordering and name != OUTPUT else []
        if groups:
            self.alternatives[name] = [[edge.origin for edge in group] for group in groups]
        needs = self._needs(name, groups)
        for member in shape.bodies[name] if shape.nodes[name].is_declared_loop else ():
            needs += self._needs_from_outside(member)
        for need in needs:
            for edge in need:
                if edge.source not in self.of_node or shape.nodes[edge.target].takes(edge.input) == UNKNOWN:
                    return
        self.needs[name] = needs
        if not self._has_decisions:
            self.of_node[name] = ANYTHING
            return
        # Taking a lone guard as it is lets a chain of nodes share one number.
        narrowing = [each for each in (guard, *map(self.of_need, needs)) if each]
        guard = reduce(or_, narrowing) if narrowing else ANYTHING
        is_impossible = len(narrowing) > 1 and self.decisions.is_impossible(guard)
        (self.unreachable if is_impossible else self.of_node)[name] = guard

    def _needs(self, name: str, alternatives: list[list[Edge]]) -> list[Need]:
        shape, node = self._shape, self._shape.nodes[name]
        needs: list[Need] = []
        for input, edges in shape.feeds[name].items():
            if input == AFTER:
                needs += _with_stand_ins(edges, alternatives) if name != OUTPUT and not node.always else []
            elif _is_needed(node, input):
                needs.append(edges)
        for input, argument in shape.wiring.arguments.get(name, {}).items():
            needs += [list(map(shape.lifted, need)) for need in argument.needs if _is_needed(node, input)]
        if block := shape.wiring.blocks.get(name):
            needs.append([block])
        return needs

    def _needs_from_outside(self, member: str) -> list[Need]:
        """What a node in a body needs that no pass can give it, so that its loop cannot do without it."""
        needs = self._needs(member, self._alternatives(self._shape.feeds[member].get(AFTER, [])))
        return [need for need in needs if all(map(self._shape.entered_loop, need))]

    def _alternatives(self, edges: list[Edge]) -> list[list[Edge]]:
        """Groups of mutual alternatives, in written order, that between them hold every such pair."""
        if len(edges) < 2:
            return []
        # Errors stand in for each other whatever their guards, which inside a body may not be known yet.
        guards = {
            number: self.of_edge(edge) if edge.source in self.of_node else ANYTHING for number, edge in enumerate(edges)
        }
        ranked = sorted((n for n, guard in guards.items() if guard or edges[n].port == ERROR), key=guards.__getitem__)
        later = list(self.decisions.exclusive_with_later([guards[number] for number in ranked]))
        later_errors = 0
        for position in reversed(range(len(ranked))):
            if edges[ranked[position]].port == ERROR:
                later[position] |= later_errors
                later_errors |= 1 << position
        groups = sorted(sorted(ranked[position] for position in clique) for clique in _cliques(later))
        return [[edges[number] for number in group] for group in groups]


def _is_needed(node: Node, input: str) -> bool:
    is_optional = isinstance(node.takes(input), Nullable) and node.kind != "let"
    return not (node.always or is_optional or (input == END and node.is_declared_loop))


def _with_stand_ins(edges: list[Edge], alternatives: list[list[Edge]]) -> list[Need]:
    """Each ordering edge with its alternatives. Edges in the same groups come to one need."""
    groups_of: defaultdict[str, list[int]] = defaultdict(list)
    for number, group in enumerate(alternatives):
        for edge in group:
            groups_of[edge.origin].append(number)
    needs = [[edge] for edge in edges if edge.origin not in groups_of]
    for numbers in dict.fromkeys(map(tuple, groups_of.values())):
        needs.append(list({edge.origin: edge for number in numbers for edge in alternatives[number]}.values()))
    return needs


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
