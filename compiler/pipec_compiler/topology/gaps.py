"""An index into a list that a loop gives, when some passes may add nothing to it."""

from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Label, Report

LIST_WITH_GAPS = Code("T0016", "graph.list_with_gaps", "warning")


def check_gaps(shape: Shape, guards: Guards, report: Report) -> None:
    for edge in shape.edges if guards.decisions else ():
        left = shape.left(edge) if edge.indexed else ()
        # The first index counts the passes of the outermost loop, each of which gives the list of the next.
        for loop, member in list(zip(left, (*left[1:], edge.source), strict=False))[: edge.indexed]:
            if loop not in guards.of_node or member not in guards.of_node:
                break
            if guards.of_edge(edge if member == edge.source else shape.lifted(edge, member)) != guards.of_node[loop]:
                message = f"a pass of `{loop}` may give no `{edge.shown}`, so positions here need not match its items"
                kept = f"`let kept = {edge.shown} ?? null`"
                help = f"keep the positions with {kept} in the body of `{loop}`, and index `kept`"
                related = [Label(shape.mention(member), f"`{member}` does not deliver in every pass")]
                report(LIST_WITH_GAPS.at(edge.span, message, help=help, related=related))
                break
