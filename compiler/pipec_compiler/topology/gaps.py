"""An index into a list that a loop gives, when some passes may add nothing to it."""

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Label, Report
from pipec_model.graph.nodes import VALUE

LIST_WITH_GAPS = Code("T0016", "graph.list_with_gaps", "warning")


def check_gaps(shape: Shape, guards: Guards, report: Report) -> None:
    for read in (edge for edge in shape.edges if edge.indexed) if guards.decisions else ():
        edge = _through_lets(shape, read)
        left = shape.left(edge)
        # The first index counts the passes of the outermost loop, each of which gives the list of the next.
        for loop, member in list(zip(left, (*left[1:], edge.source), strict=False))[: read.indexed]:
            if loop not in guards.of_node or member not in guards.of_node:
                break
            if guards.of_edge(edge if member == edge.source else shape.lifted(edge, member)) != guards.of_node[loop]:
                message = f"a pass of `{loop}` may give no `{edge.shown}`, so positions here need not match its items"
                kept = f"`let kept = {edge.shown} ?? null`"
                help = f"keep the positions with {kept} in the body of `{loop}`, and index `kept`"
                related = [Label(shape.mention(member), f"`{member}` does not deliver in every pass")]
                report(LIST_WITH_GAPS.at(read.span, message, help=help, related=related))
                break


def _through_lets(shape: Shape, edge: Edge) -> Edge:
    """The edge that brings a value to the `let` nodes that only give it another name."""
    seen = set()
    while shape.nodes[edge.source].kind == "let" and not shape.left(edge) and edge.source not in seen:
        seen.add(edge.source)
        whole = shape.feeds[edge.source].get(VALUE, [])
        if argument := shape.wiring.arguments.get(edge.source, {}).get(VALUE):
            whole = [read for need in argument.needs for read in need if read.path == argument.text]
        if len(whole) != 1:
            break
        edge = whole[0]
    return edge
