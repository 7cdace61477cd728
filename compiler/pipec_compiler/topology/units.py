"""Nodes that channels join, which run together."""

from pipec_compiler.topology.shape import Shape
from pipec_model.values.types import Channel


def find_units(shape: Shape) -> list[list[str]]:
    """Units and their members, in lane order."""
    joined = [(edge.source, edge.target) for edge in shape.edges if isinstance(shape.carried(edge), Channel)]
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
