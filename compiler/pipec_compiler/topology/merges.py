"""Several sources of one port: they must be a merge, a gather, or senders on a channel."""

from pipec_compiler.ir.wiring import Argument, Edge
from pipec_compiler.topology.decisions import described, lowest_position
from pipec_compiler.topology.edge_types import fits_as_element
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report
from pipec_model.graph.nodes import OUTPUT
from pipec_model.values.types import UNKNOWN, Channel, Type, fits, parts

COMPETING_SOURCES = Code("T0011", "graph.competing_sources")


def check_merges(shape: Shape, guards: Guards, malformed: set[str], report: Report) -> None:
    for name in (*shape.startable, OUTPUT):
        if name in malformed:
            continue
        arguments = shape.wiring.arguments.get(name)
        for input, edges in shape.feeds[name].items():
            if arguments and (argument := arguments.get(input)):
                report(_with_argument(edges[0], argument))
                continue
            wanted = shape.nodes[name].takes(input) if len(edges) > 1 else None
            if wanted is None or isinstance(wanted, Channel) or UNKNOWN in parts(wanted):
                continue
            values = [(edge, value) for edge in guards.known(edges) if (value := shape.carried(edge))]
            whole = [edge for edge, value in values if value != UNKNOWN and fits(value, wanted)]
            elements = [edge for edge, value in values if fits_as_element(value, wanted)]
            if whole and elements:
                report(_whole_and_element(whole[0], elements[0], wanted))
            elif rivals := _rivals(whole, guards):
                report(_not_exclusive(shape, guards, *rivals))


def _rivals(edges: list[Edge], guards: Guards) -> tuple[Edge, Edge] | None:
    """Two edges that may both deliver, in written order."""
    known = [guards.of_edge(edge) for edge in edges]
    ranked = sorted(range(len(edges)), key=known.__getitem__)
    for position, exclusive in enumerate(guards.decisions.exclusive_with_later([known[number] for number in ranked])):
        later = (1 << len(ranked)) - (2 << position)
        if rivals := later & ~exclusive:
            first, second = sorted((ranked[position], ranked[lowest_position(rivals)]))
            return edges[first], edges[second]
    return None


def _not_exclusive(shape: Shape, guards: Guards, first: Edge, second: Edge) -> Diagnostic:
    decisions, one, other = guards.decisions, guards.of_edge(first), guards.of_edge(second)
    nearest = filter(None, (decisions.last_narrowed(one), decisions.last_narrowed(other)))
    branches = {name: described(shape.nodes[name], decisions.outcomes(name, one | other)) for name in nearest}
    cause = f"both can come when {' and '.join(branches.values())}" if branches else "no decision chooses between them"
    return COMPETING_SOURCES.at(
        second.span,
        f"`{first.shown}` and `{second.shown}` may both deliver to `{second.target}.{second.input}`, "
        f"which takes one value: {cause}",
        help="give each its own port, put them on exclusive branches, or gather single values with a `List` port",
        related=[
            Label(first.span, "the other source"),
            *(Label(shape.mention(name), f"when {when}") for name, when in branches.items()),
        ],
    )


def _whole_and_element(whole: Edge, element: Edge, wanted: Type) -> Diagnostic:
    return COMPETING_SOURCES.at(
        element.span,
        f"`{element.target}.{element.input}` gets a whole `{wanted}` from `{whole.shown}`, "
        f"and one element from `{element.shown}`",
        help="a list port takes either a whole list or single elements: give one of them a port of its own",
        related=[Label(whole.span, "the whole list")],
    )


def _with_argument(edge: Edge, argument: Argument) -> Diagnostic:
    return COMPETING_SOURCES.at(
        edge.span,
        f"`{edge.target}.{edge.input}` takes one value, but gets both `{edge.shown}` and an expression",
        help="remove one of them; in an expression, `a ?? b` takes whichever of two branches ran",
        related=[Label(argument.span, "the expression")],
    )
