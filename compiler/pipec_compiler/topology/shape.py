"""What every pass needs to know of a pipeline: its distinct edges, its loop bodies, and what waits for what."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from pipec_compiler.ir.wiring import Edge, Wiring
from pipec_compiler.topology.bodies import find_bodies
from pipec_compiler.topology.duplicate_edges import distinct
from pipec_grammar.source import Span
from pipec_model.graph.nodes import BODY_PORTS, END, INPUT, OK, OUTPUT
from pipec_model.values.types import Type


class Shape:
    """`feeds[node][input]` are the edges that carry a value whole or only order, and `leaving[node]` also has those
    that expressions read. Both are in written order. `members` omits `input` and `output`.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.nodes = wiring.nodes
        self.members = [name for name in wiring.nodes if name not in (INPUT, OUTPUT)]
        self.edges = distinct(wiring.edges)
        self.feeds: dict[str, dict[str, list[Edge]]] = {name: {} for name in wiring.nodes}
        self.leaving: dict[str, list[Edge]] = {name: [] for name in wiring.nodes}
        self._around: dict[str | None, tuple[str, ...]] = {None: ()}
        for edge in self.edges:
            if edge.kind != "read":
                self.feeds[edge.target].setdefault(edge.input, []).append(edge)
            self.leaving[edge.source].append(edge)

    def is_given(self, name: str, input: str) -> bool:
        """Whether a port has an edge or an expression, or a connection that did not resolve may have been for it."""
        wiring = self.wiring
        return input in self.feeds[name] or input in wiring.arguments.get(name, ()) or wiring.may_be_fed(name, input)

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

    def around(self, loop: str | None) -> tuple[str, ...]:
        """A loop and those around it, from the outside in. A declared loop straight inside another is a mistake."""
        if loop not in self._around:
            assert loop
            # Until it is known, this stands in for it in loops that mistakes have put inside each other.
            self._around[loop] = (loop,)
            if (outer := self.loop_of.get(loop)) and not self.is_misnested(loop):
                self._around[loop] = (*self.around(outer), loop)
        return self._around[loop]

    def is_misnested(self, loop: str) -> bool:
        outer = self.loop_of.get(loop)
        return outer is not None and self.nodes[loop].is_declared_loop and self.nodes[outer].is_declared_loop

    def left(self, edge: Edge) -> tuple[str, ...]:
        """The loops whose bodies an edge leaves other than at `end`, from the outside in."""
        return self._beyond(self.source_scope(edge), self.target_scope(edge))

    def entered_loop(self, edge: Edge) -> str | None:
        """The outermost loop whose body an edge enters from outside."""
        return next(iter(self._beyond(self.target_scope(edge), self.source_scope(edge))), None)

    def escapes(self, edge: Edge) -> bool:
        """Whether an edge leaves a body, as only a read may. One back into the loop's own inputs is a cycle instead."""
        return edge.kind != "read" and bool(left := self.left(edge)) and edge.target not in left

    def lifted(self, edge: Edge, loop: str | None = None) -> Edge:
        """The edge as its target waits for it: from the end of the outermost loop that it leaves, or of `loop`."""
        left = self.left(edge) if edge.kind == "read" else ()
        return replace(edge, source=loop or left[0], port=OK) if left and edge.target not in left else edge

    def _beyond(self, scope: str | None, other: str | None) -> tuple[str, ...]:
        if scope == other:
            return ()
        theirs = self.around(other)
        return tuple(loop for loop in self.around(scope) if loop not in theirs)

    @cached_property
    def loop_of(self) -> dict[str, str]:
        """The innermost loop whose body holds each node."""
        return find_bodies(self.wiring, self.leaving)

    @cached_property
    def bodies(self) -> dict[str, list[str]]:
        """Each loop's own nodes, in lane order."""
        found: dict[str, list[str]] = {name: [] for name in self.members if self.nodes[name].is_loop}
        for name in self.order if found else ():
            if name in self.loop_of:
                found[self.loop_of[name]].append(name)
        return found

    @cached_property
    def loops_inside_out(self) -> list[str]:
        return sorted(self.bodies, key=lambda loop: -len(self.around(loop)))

    @cached_property
    def branches(self) -> dict[tuple[str, str], list[str]]:
        """The nodes of each (switch, case), in lane order. One in a declared loop there is left to that loop."""
        found: dict[tuple[str, str], list[str]] = {}
        for name in self.order if self.wiring.blocks else ():
            edge = self.wiring.blocks.get(name)
            if edge and not self.starts_pass(edge) and self.loop_of.get(name) == self.loop_of.get(edge.source):
                found.setdefault((edge.source, edge.port), []).append(name)
        return found

    def waits(self) -> Iterator[tuple[str, str, Edge]]:
        """Each member, a member that cannot start before it, and the edge that says so."""
        edges = [*self.wiring.blocks.values(), *self.edges]
        entries = {edge.source: edge for edge in reversed(edges) if edge.port in BODY_PORTS and self.starts_pass(edge)}
        for edge in edges:
            if edge.source == INPUT or edge.target == OUTPUT or (entries and self.escapes(edge)):
                continue
            source = self.lifted(edge).source if entries else edge.source
            if edge.input != END or not self.ends_pass(edge):
                yield source, edge.target, edge
            if entries and (loop := self.entered_loop(edge)) in entries:
                yield source, loop, edge
        # A block can be in a declared loop's body for the sake of one of its nodes, with no edge of its own from there.
        for name, loop in self.loop_of.items() if self.wiring.blocks else ():
            if self.nodes[loop].is_declared_loop and loop in entries:
                yield loop, name, entries[loop]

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
        waits = list(self.waits())
        entering = [wait for wait in waits if wait[2].port in BODY_PORTS and self.starts_pass(wait[2])]
        for first, second, _ in chain(entering, waits):
            followers[first][second] = None
        unsettled = dict(Counter(chain.from_iterable(followers.values())))
        ready = [name for name in reversed(self.members) if name not in unsettled]
        order = []
        while ready:
            order.append(name := ready.pop())
            for follower in reversed(followers[name]):
                unsettled[follower] -= 1
                if not unsettled[follower]:
                    ready.append(follower)
        return dict.fromkeys(order)
