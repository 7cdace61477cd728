"""The ends that a connection could go to without a mistake.

Ports and types are judged by the checker's own rules, on a pipeline of that one connection. What the rest of the
pipeline rules out is worked out once, so that each candidate costs only its own edges.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.nodes import blocks_around, loops_around
from pipec_compiler.check.ports import settle
from pipec_compiler.ir.members import runs, wiring_node
from pipec_compiler.ir.wiring import Edge, Node, Wiring
from pipec_compiler.topology.edge_types import check_edge_types, fits_as_element
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.expression import Name
from pipec_model.graph.nodes import AFTER, BODY_PORTS, ERROR, INPUT, OUTPUT
from pipec_model.traversal import reach
from pipec_model.values.types import Channel, Nullable


def targets(
    module: ir.Module, pipeline: ir.Pipeline, block: ir.Block | None, source: str, port: str | None
) -> Iterator[tuple[Node, str, bool]]:
    """Each node and port at which an arrow that stands in `block` may end, and whether that port may be omitted."""
    wiring = pipeline.wiring
    assert wiring
    nodes = {
        name: wiring_node(name, each, module.file)
        for name, each in module.names.items()
        if isinstance(each, ir.Definition) and not runs(each, pipeline)
    }
    # A statement gives all the inputs of its `let` or `for`, and an `if` has no name to write.
    nodes |= {name: replace(x, inputs={}) if x.kind in ("let", "for") else x for name, x in wiring.nodes.items()}
    rest, blocks = _Rest(wiring, block, source, port), _Blocks(pipeline, block, source, port)
    for name, node in nodes.items():
        if node.conditions or not blocks.admit(name, rest.earlier):
            continue
        inferred = _alone(wiring, nodes, (source, port), (name, None))
        for input in node.target_ports if node.kind != "unknown" else ():
            is_inferred = inferred is not None and inferred.input == input
            edge = inferred if is_inferred else _alone(wiring, nodes, (source, port), (name, input))
            if edge and rest.admits(edge, node):
                yield node, input, is_inferred


class _Blocks:
    """What `for` and `if` mean for an arrow that stands in a block."""

    def __init__(self, pipeline: ir.Pipeline, block: ir.Block | None, source: str, port: str | None) -> None:
        self._pipeline, self._block = pipeline, block
        statements = [each for each, _, _ in ir.walk(pipeline.body)]
        self._placed = {OUTPUT, *(each.name.text for each in statements if isinstance(each, ir.Node))}
        self._entered = {each.target.node.text for each in statements if isinstance(each, ir.Arrow)}
        made = pipeline.nodes.get(source)
        self._start = (
            made.blocks[0] if isinstance(made, ir.For) and port in BODY_PORTS else pipeline.block_of.get(source)
        )

    def admit(self, target: str, earlier: set[str]) -> bool:
        """`earlier` are the nodes that the source waits for."""
        pipeline, block = self._pipeline, self._block
        home = pipeline.block_of.get(target)
        if target not in self._placed:
            # The arrow puts it in its own block, so no other arrow may have put it elsewhere.
            if home is not block and target in pipeline.members and (target in self._entered or block):
                return False
            home = block
        has_effect = block is None or any(block in blocks_around(end, pipeline) for end in (self._start, home))
        outer, inner = ({loop.name.text for loop in loops_around(end, pipeline)} for end in (self._start, home))
        return has_effect and outer <= inner and earlier.isdisjoint(inner - outer)


def _alone(wiring: Wiring, nodes: dict[str, Node], *ends: tuple[str, str | None]) -> Edge | None:
    """The edge that a connection comes to, unless its ports or its types are wrong."""
    span = wiring.span
    start, finish = (syntax.End(span, Name(span, node), Name(span, port) if port else None) for node, port in ends)
    mistakes: list[Diagnostic] = []
    joined = {name: nodes[name] for name in (INPUT, OUTPUT, start.node.text, finish.node.text)}
    if any(joined[name].kind == "unknown" for name, _ in ends):
        return None
    edge = settle(ir.Arrow(span, start, finish), nodes[start.node.text], nodes[finish.node.text], mistakes.append)
    if edge is None:
        return None
    shape = Shape(Wiring(name=wiring.name, span=span, nodes=joined, edges=[edge], parallel=set()))
    # With no value, a connection to `end` only orders, and another one may bring the value.
    if shape.carried(edge) is not None or not shape.ends_pass(edge):
        check_edge_types(shape, set(), mistakes.append)
    return None if mistakes else edge


class _Rest:
    """What the connections that are already there mean for one more from `source`."""

    def __init__(self, wiring: Wiring, block: ir.Block | None, source: str, port: str | None) -> None:
        self.block = block
        self.shape = shape = Shape(wiring)
        # A node has two outcomes only once its failure is handled, as this connection will have it.
        handled = [Edge(source, ERROR, OUTPUT, AFTER, wiring.span)] if port == ERROR else []
        self.guards = Guards(Shape(replace(wiring, edges=wiring.edges + handled)) if handled else shape, set())
        waits = [(first, second) for first, second, _ in shape.waits()]
        channels = [
            (e.source, e.target) for e in shape.edges if isinstance(shape.carried(e), Channel) and e.input != AFTER
        ]
        # A sender starts together with its readers.
        together = [*waits, *_turned(channels)]
        self.upstream = _following([source], _turned(waits))
        self.unit = _following([source], [*channels, *_turned(channels)])
        self.earlier, self.later = _following([source], _turned(together)), _following([source], together)
        self.written = {(edge.port, edge.target, edge.input) for edge in shape.leaving[source]}
        loop = source if shape.nodes[source].is_loop else shape.loop_of.get(source)
        ends = [edge.source for edge in shape.edges if edge.target == OUTPUT]
        others = [name for name, holder in shape.loop_of.items() if holder != loop]
        # A connection from a body draws its target in, with all that follows it. These nodes cannot come in.
        self.outside = _following([*ends, *others, *shape.bodies], _turned(waits)) | _following([loop or INPUT], waits)

    def admits(self, edge: Edge, target: Node) -> bool:
        if (edge.port, edge.target, edge.input) in self.written or edge.input in self._arguments(edge.target):
            return False
        return self._keeps_shape(edge, target) and self._can_deliver(edge, target)

    def _arguments(self, name: str) -> set[str]:
        plain = (
            edge.input for edges in self.shape.feeds.get(name, {}).values() for edge in edges if edge.kind == "argument"
        )
        return {*self.shape.wiring.arguments.get(name, ()), *plain}

    def _keeps_shape(self, edge: Edge, target: Node) -> bool:
        shape, name = self.shape, edge.target
        body, target_body = shape.source_scope(edge), shape.loop_of.get(name)
        if target.ends_pass(edge.input):
            has_value = target.takes(edge.input) is None or shape.carried(edge) is not None
            return body == name and (has_value or any(map(shape.carried, self._rivals(edge))))
        is_channel = isinstance(target.takes(edge.input), Channel)
        if body != target_body:
            is_inferred = body and shape.nodes[body].is_declared_loop
            if is_inferred and (name == OUTPUT or target.is_loop or target_body or name in self.outside):
                return False
            entered = shape.entered_loop(edge) if name in shape.nodes else None
            if entered and (is_channel or entered in self.earlier):
                return False
        if is_channel:
            return name not in self.upstream and (name in self.unit or not (name in self.earlier or name in self.later))
        return name not in self.earlier and name not in shape.around(body)

    def _can_deliver(self, edge: Edge, target: Node) -> bool:
        """Whether it competes with no other source, and leaves its target able to run."""
        wanted, value = target.takes(edge.input), self.shape.carried(edge)
        rivals = self._rivals(edge)
        if edge.input == AFTER:
            if edge.target == OUTPUT or any(self._exclusive(edge, rival) for rival in rivals):
                return True
        elif wanted is None or value is None:
            return True
        elif rivals:
            carried = [(rival, each) for rival in rivals if (each := self.shape.carried(rival))]
            if isinstance(wanted, Channel) or fits_as_element(value, wanted):
                return isinstance(wanted, Channel) or all(fits_as_element(each, wanted) for _, each in carried)
            return all(not fits_as_element(each, wanted) and self._exclusive(edge, rival) for rival, each in carried)
        if target.always or isinstance(wanted, Nullable) or target.ends_pass(edge.input):
            return True
        guards = self.guards
        guard = guards.of_node.get(edge.target)
        if self.block and edge.target not in self.shape.nodes and self.block.owner.name.text in guards.of_node:
            # A new node runs only when the arrow's block does.
            guard = guards.of_edge(replace(edge, source=self.block.owner.name.text, port=self.block.port))
        if guard is None or edge.source not in guards.of_node:
            return True
        return not guards.decisions.is_impossible(guard | guards.of_edge(edge))

    def _rivals(self, edge: Edge) -> list[Edge]:
        return self.shape.feeds.get(edge.target, {}).get(edge.input, [])

    def _exclusive(self, one: Edge, other: Edge) -> bool:
        """A mistake elsewhere can hide a guard, and then the checker does not object either."""
        guards = self.guards
        if len(guards.known([one, other])) < 2:
            return True
        return guards.decisions.is_impossible(guards.of_edge(one) | guards.of_edge(other))


def _following(starts: Iterable[str], pairs: Iterable[tuple[str, str]]) -> set[str]:
    followers = defaultdict(list)
    for first, second in pairs:
        followers[first].append(second)
    return set(reach(starts, followers.__getitem__))


def _turned(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(second, first) for first, second in pairs]
