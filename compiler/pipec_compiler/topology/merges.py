"""Several sources of one port: they must be a merge, a gather, or senders on a channel."""

from pipec_compiler.topology.decisions import lowest_position
from pipec_compiler.topology.edge_types import fits_as_element
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_compiler.wiring import Edge, Report
from pipec_grammar.diagnostic import Code, Diagnostic, Label
from pipec_model.values.types import UNKNOWN, Channel, Type, fits, parts

COMPETING_SOURCES = Code("T0011", "graph.competing_sources")


def check_merges(shape: Shape, guards: Guards, report: Report) -> None:
    for name, feeds in shape.feeds.items():
        for input, edges in feeds.items():
            wanted = shape.nodes[name].takes(input)
            if len(edges) < 2 or wanted is None or isinstance(wanted, Channel) or UNKNOWN in parts(wanted):
                continue
            values = {edge: value for edge in edges if (value := shape.carried(edge)) not in (None, UNKNOWN)}
            whole = [edge for edge, value in values.items() if value and fits(value, wanted)]
            elements = [edge for edge, value in values.items() if value and fits_as_element(value, wanted)]
            if whole and elements:
                report(_whole_and_element(whole[0], elements[0], wanted))
            elif rivals := _rivals(whole, guards):
                report(_not_exclusive(*sorted(rivals, key=whole.index)))


def _rivals(edges: list[Edge], guards: Guards) -> tuple[Edge, Edge] | None:
    """Two edges that may both deliver."""
    known = guards.of_edges(edges)
    if len(known) < 2:
        return None
    ranked = sorted(known, key=known.__getitem__)
    for position, exclusive in enumerate(guards.decisions.exclusive_with_later([known[edge] for edge in ranked])):
        later = (1 << len(ranked)) - (2 << position)
        if rivals := later & ~exclusive:
            return ranked[position], ranked[lowest_position(rivals)]
    return None


def _not_exclusive(first: Edge, second: Edge) -> Diagnostic:
    port = f"`{second.target}.{second.input}`"
    return COMPETING_SOURCES.at(
        second.span,
        f"`{first.origin}` and `{second.origin}` may both deliver to {port}, which takes one value",
        help="give each its own port, put them on exclusive branches, or gather single values with a `List` port",
        related=[Label(first.span, "the other source")],
    )


def _whole_and_element(whole: Edge, element: Edge, wanted: Type) -> Diagnostic:
    return COMPETING_SOURCES.at(
        element.span,
        f"`{element.target}.{element.input}` gets a whole `{wanted}` from `{whole.origin}`, "
        f"and one element from `{element.origin}`",
        help="a list port takes either a whole list or single elements: give one of them a port of its own",
        related=[Label(whole.span, "the whole list")],
    )
