"""Nodes that channels join, which run together, and so cannot wait for each other."""

from itertools import pairwise

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.cycles import MOST_LABELS, find_knots, shortest_path
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report, listed
from pipec_model.values.types import Channel

STALL = Code("T0015", "channel.stall")


def find_units(shape: Shape) -> list[list[str]]:
    """Units and their members, in lane order."""
    senders = [name for name, x in shape.nodes.items() for port in x.outputs.values() if type(port.type) is Channel]
    joined = [(edge.source, edge.target) for edge in shape.edges if _joins(shape, edge)] if senders else []
    if not joined:
        return []
    import networkx as nx

    graph: nx.Graph[str] = nx.Graph(joined)
    components = nx.connected_components(graph)
    number_of = {name: number for number, component in enumerate(components) for name in component}
    units: dict[int, list[str]] = {}
    for name in shape.order:
        if name in number_of:
            units.setdefault(number_of[name], []).append(name)
    return list(units.values())


def check_stalls(shape: Shape, units: list[list[str]], malformed: set[str], report: Report) -> None:
    """With each unit taken as one node, a cycle is a unit that waits for itself."""
    if not units:
        return
    unit_of = {name: unit for unit in units for name in unit}
    leader = {name: unit[0] for name, unit in unit_of.items()}
    waits: dict[tuple[str, str], Edge] = {}
    for first, second, edge in shape.waits():
        if second in shape.startable and malformed.isdisjoint((first, second)) and not _joins(shape, edge):
            waits.setdefault((leader.get(first, first), leader.get(second, second)), edge)
    for knot in find_knots(waits):
        report(_stall(knot, unit_of))


def _joins(shape: Shape, edge: Edge) -> bool:
    is_channel = isinstance(shape.carried(edge), Channel)
    return is_channel and isinstance(shape.nodes[edge.target].takes(edge.input), Channel)


def _stall(knot: dict[tuple[str, str], Edge], unit_of: dict[str, list[str]]) -> Diagnostic:
    last, leader = next(step for step in reversed(knot) if step[1] in unit_of)
    *earlier, closing = (knot[step] for step in pairwise([*shortest_path(knot, leader, last), leader]))
    waited_for = f"`{closing.shown}`" + (f", which waits for `{earlier[0].source}`" if earlier else "")
    return STALL.at(
        closing.span,
        f"channels make {listed(unit_of[leader])} start together, but `{closing.target}` waits for {waited_for}",
        help="collect the channel into a list and pass that on, or do both jobs in one reader",
        related=[Label(edge.span, f"`{edge.target}` waits for `{edge.source}`") for edge in earlier[:MOST_LABELS]],
    )
