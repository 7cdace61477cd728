"""What every pass needs to know of a pipeline: its distinct edges, its loop bodies, and what waits for what."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from pipec_compiler.ir.wiring import Edge, Wiring
from pipec_compiler.topology.bodies import find_bodies
from pipec_compiler.topology.duplicate_edges import distinct
from pipec_grammar.source import Span
from pipec_model.graph.nodes import INPUT, OUTPUT
from pipec_model.values.types import Type


class Shape:
    """`feeds[node][input]` and `leaving[node]` are in written order. `members` omits `input` and `output`."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.nodes = wiring.nodes
        self.members = [name for name in wiring.nodes if name not in (INPUT, OUTPUT)]
        self.edges = distinct(wiring.edges)
        self.feeds: dict[str, dict[str, list[Edge]]] = {name: {} for name in wiring.nodes}
        self.leaving: dict[str, list[Edge]] = {name: [] for name in wiring.nodes}
        for edge in self.edges:
            self.feeds[edge.target].setdefault(edge.input, []).append(edge)
            self.leaving[edge.source].append(edge)

    def mention(self, name: str) -> Span:
        return self.wiring.mentions.get(name, self.nodes[name].span)

    def carried(self, edge: Edge) -> Type | None:
        return self.nodes[edge.source].gives(edge.port)

    def starts_pass(self, edge: Edge) -> bool:
        return self.nodes[edge.source].starts_pass(edge.port)

    def ends_pass(self, edge: Edge) -> bool:
        return self.nodes[edge.target].ends_pass(edge.input)

    def source_scope(self, edge: Edge) -> str | None:
        """The loop in whose body an edge starts."""
        return edge.source if self.starts_pass(edge) else self.loop_of.get(edge.source)

    def target_scope(self, edge: Edge) -> str | None:
        """The loop in whose body an edge finishes."""
        return edge.target if self.ends_pass(edge) else self.loop_of.get(edge.target)

    def entered_loop(self, edge: Edge) -> str | None:
        """The loop whose body an edge enters from outside."""
        loop = self.target_scope(edge)
        return loop if loop != self.source_scope(edge) else None

    def escapes(self, edge: Edge) -> bool:
        """Whether an edge leaves a body other than at `end`. One back into the loop's own inputs is a cycle instead."""
        return self.source_scope(edge) not in (None, self.target_scope(edge), edge.target)

    @cached_property
    def loop_of(self) -> dict[str, str]:
        """The loop whose body holds each node."""
        return find_bodies(self.nodes, self.leaving)

    @cached_property
    def bodies(self) -> dict[str, list[str]]:
        """Each loop's nodes, in lane order."""
        found: dict[str, list[str]] = {name: [] for name in self.members if self.nodes[name].is_loop}
        for name in self.order if found else ():
            if name in self.loop_of:
                found[self.loop_of[name]].append(name)
        return found

    def waits(self) -> Iterator[tuple[str, str, Edge]]:
        """Each member, a member that cannot start before it, and the edge that says so."""
        entered = {edge.source for edge in self.edges if self.starts_pass(edge)}
        for edge in self.edges:
            if edge.source == INPUT or edge.target == OUTPUT or (entered and self.escapes(edge)):
                continue
            if not self.ends_pass(edge):
                yield edge.source, edge.target, edge
            if entered and (loop := self.entered_loop(edge)) in entered:
                yield edge.source, loop, edge

    @cached_property
    def order(self) -> list[str]:
        """The members as the lane takes them. Those in or behind a cycle come last."""
        return list(dict.fromkeys([*self.startable, *self.members]))

    @property
    def has_cycle(self) -> bool:
        return len(self.startable) < len(self.members)

    @cached_property
    def startable(self) -> dict[str, None]:
        """The members that no cycle reaches.

        They come depth first in written order: a join after all of its sources, and a body straight after its loop.
        """
        followers: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for first, second, _ in sorted(self.waits(), key=lambda wait: not self.starts_pass(wait[2])):
            followers[first][second] = None
        unsettled = Counter(name for each in followers.values() for name in each)
        ready = [name for name in reversed(self.members) if name not in unsettled]
        order = []
        while ready:
            order.append(name := ready.pop())
            for follower in reversed(followers[name]):
                unsettled[follower] -= 1
                if not unsettled[follower]:
                    ready.append(follower)
        return dict.fromkeys(order)
