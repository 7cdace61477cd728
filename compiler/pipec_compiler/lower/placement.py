"""The placement plan: which tasks run where, and each connection from one placement to another."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, field

from pipec_model.errors import PipecError
from pipec_model.graph.nodes import (
    AFTER,
    END,
    INPUT,
    OUTPUT,
    CallNode,
    Edge,
    EndNode,
    Flow,
    Graph,
    LoopNode,
    Node,
    TaskNode,
    all_edges,
)
from pipec_model.graph.type_names import GraphTypes
from pipec_model.values.types import Channel, Type

DEFAULT = "default"
MAX_ENTRIES = 1_000_000

# From whether it is a channel, and the two nodes, each with whether a call around it has a timeout.
Transport = Callable[[bool, Iterable[tuple[Node, bool]]], str]


class Bridge(Struct, kw_only=True):
    """`kind` is a channel's, "value" or "order". `element` is the type of an item or of the value."""

    source: str = field(name="from")
    target: str = field(name="to")
    kind: str
    element: str | None
    transport: str


class PlacementPlan(Struct):
    placements: dict[str, list[str]] = {}
    bridges: list[Bridge] = []


def placement_plan(graph: Graph, transport: Transport) -> PlacementPlan:
    """Of a validated graph. A node is named by its step id without the passes, so once for each call."""
    plan, types, entries = PlacementPlan(), GraphTypes(graph.types), 0
    pending: list[tuple[Flow, _Placed | None]] = [(graph, None)]
    for flow, caller in pending:
        entries += len(flow.nodes) + len(flow.edges)
        if entries > MAX_ENTRIES:
            raise PipecError("graph_invalid", f"its calls come to over {MAX_ENTRIES:,} nodes and connections to plan")
        placed = _placed_nodes(flow, caller)
        for each in placed.values():
            if isinstance(each.node, TaskNode):
                plan.placements.setdefault(each.placement, []).append(each.path)
            if isinstance(each.node, CallNode):
                pending.append((graph.pipelines[each.node.pipeline], each))
        if caller:
            placed |= {INPUT: caller, OUTPUT: caller}
        plan.bridges += _bridges(flow, placed, types, transport)
    return plan


class _Placed(Struct):
    node: Node
    path: str
    timed: bool

    @property
    def placement(self) -> str:
        return (isinstance(self.node, TaskNode) and self.node.placement) or DEFAULT


def _placed_nodes(flow: Flow, caller: _Placed | None) -> dict[str, _Placed]:
    timed = caller is not None and (caller.timed or (isinstance(caller.node, CallNode) and caller.node.has_timeout))
    prefix = f"{caller.path}/" if caller else ""
    loops = {member: f"{node.id}/" for node in flow.nodes if isinstance(node, LoopNode) for member in node.body or ()}
    return {
        node.id: _Placed(node, prefix + loops.get(node.id, "") + node.id, timed)
        for node in flow.nodes
        if not isinstance(node, EndNode)
    }


def _bridges(flow: Flow, placed: dict[str, _Placed], types: GraphTypes, transport: Transport) -> Iterator[Bridge]:
    for edge in all_edges(flow):
        source, target = placed.get(edge.source), placed.get(edge.target)
        if source is None or target is None or source.placement == target.placement:
            continue
        ends = [(source.node, source.timed), (target.node, target.timed)]
        match _carried(flow, edge, target.node, types):
            case None:
                kind, element, way = "order", None, transport(False, ())
            case Channel() as channel:
                kind, element, way = str(channel.kind), str(channel.element), transport(True, ends)
            case type:
                kind, element, way = "value", str(type), transport(False, ends)
        yield Bridge(
            source=f"{source.path}.{edge.port}",
            target=f"{target.path}.{edge.input}",
            kind=kind,
            element=element,
            transport=way,
        )


def _carried(flow: Flow, edge: Edge, target: Node, types: GraphTypes) -> Type | None:
    """The type that the edge's target takes, unless it only orders."""
    if edge.input == AFTER:
        return None
    if edge.target == OUTPUT:
        port = flow.outputs.get(edge.input)
    else:
        port = target.end if edge.input == END and isinstance(target, LoopNode) else target.inputs.get(edge.input)
    return types.resolve(port.type) if port else None
