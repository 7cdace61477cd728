"""The shape of a loop: a way in, a way back, and no other way across the edge of its body."""

from collections import defaultdict

from pipec_compiler.ir.wiring import Edge
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report
from pipec_model.graph.nodes import AFTER, BODY_PORTS, END, ERROR, INPUT, ITEM, START
from pipec_model.values.types import JSON, Channel, required

MISSING_ENTRY = Code("L0001", "subgraph.missing_entry_edge")
MISSING_EXIT = Code("L0002", "subgraph.missing_exit_edge")
NESTED_LOOP = Code("L0003", "subgraph.nested_iteration_shell")
ESCAPING_EDGE = Code("L0004", "subgraph.escaping_edge")
INPUT_SHAPE = Code("L0005", "array.input_shape", "warning")


def check_loops(shape: Shape, report: Report) -> set[str]:
    """Returns the malformed loops and their bodies, of which later passes say no more."""
    if not shape.bodies:
        return set()
    malformed: set[str] = set()
    for loop in shape.bodies:
        _check_input_shape(shape, loop, report)
        if shape.is_misnested(loop):
            outer = shape.loop_of[loop]
            malformed |= {loop, outer}
            if loop in shape.startable:
                report(_nested(shape, loop, outer))
    nested = set(malformed)
    crossing = _crossing_edges(shape)
    open_ended = {shape.loop_of.get(name) for name, _ in shape.wiring.loose_sources}
    for loop in (loop for loop in shape.bodies if loop not in nested):
        entries = [edge for edge in shape.leaving[loop] if shape.starts_pass(edge)]
        returns = any(loop in shape.around(shape.source_scope(edge)) for edge in shape.feeds[loop].get(END, ()))
        if (entries and returns) or not shape.nodes[loop].is_declared_loop:
            found = [_crosses(shape, edge, loop) for edge in crossing[loop] if shape.target_scope(edge) not in nested]
            if not found:
                continue
        elif any((loop, port) in shape.wiring.loose_sources for port in (None, *BODY_PORTS)):
            found = []
        elif not entries:
            found = [_no_entry(shape, loop)]
        elif loop in open_ended or shape.wiring.may_be_fed(loop, END) or loop not in shape.startable:
            found = []
        else:
            found = [_no_exit(shape, loop, entries[0], crossing[loop])]
        malformed.add(loop)
        for diagnostic in found:
            report(diagnostic)
    return malformed.union(*(shape.bodies[loop] for loop in malformed))


def _crossing_edges(shape: Shape) -> defaultdict[str | None, list[Edge]]:
    """For each loop, the edges that escape from its body and the channels that enter it."""
    found = defaultdict(list)
    for edge in shape.edges:
        if shape.escapes(edge):
            found[shape.source_scope(edge)].append(edge)
        elif isinstance(shape.carried(edge), Channel) and not shape.ends_pass(edge):
            found[shape.entered_loop(edge)].append(edge)
    return found


def _check_input_shape(shape: Shape, loop: str, report: Report) -> None:
    node = shape.nodes[loop]
    items = next(iter(node.inputs.values()), None)
    if node.kind == "while" or items is None or isinstance(items.type, Channel):
        return
    for edge in shape.feeds[loop].get(items.name, ()):
        if edge.source == INPUT and (value := shape.carried(edge)) and required(value) == JSON:
            report(
                INPUT_SHAPE.at(
                    edge.span,
                    f"`{loop}` goes over a list, but `{edge.shown}` is `Json`, which may be anything",
                    help=f"declare `{edge.port}` as a `List`, so that a wrong input is refused before the run starts",
                    related=[Label(shape.nodes[INPUT].outputs[edge.port].span, "declared here")],
                )
            )


def _no_entry(shape: Shape, loop: str) -> Diagnostic:
    entry = f"{loop}.{START if shape.nodes[loop].kind == 'while' else ITEM}"
    return MISSING_ENTRY.at(
        shape.mention(loop),
        f"the loop `{loop}` has no body: nothing leaves `{entry}` or `{loop}.index`",
        help=f"connect `{entry}` to the first node of the body, and its last node to `{loop}.end`",
    )


def _no_exit(shape: Shape, loop: str, entry: Edge, crossing: list[Edge]) -> Diagnostic:
    escape = next((edge for edge in crossing if shape.escapes(edge)), None)
    last = escape.source if escape else next(reversed(shape.bodies[loop]), loop)
    last = entry.origin if last == loop else last
    return MISSING_EXIT.at(
        entry.span,
        f"nothing in the body of `{loop}` is connected to `{loop}.end`",
        help=f"connect the body's last node, as in `{last} -> {loop}.end`; what follows the loop takes `{loop}.done`",
        related=[Label(escape.span, "this leaves the body instead")] if escape else [],
    )


def _nested(shape: Shape, loop: str, outer: str) -> Diagnostic:
    entering = (edge for edges in shape.feeds[loop].values() for edge in edges if shape.source_scope(edge) == outer)
    return NESTED_LOOP.at(
        next((edge.span for edge in entering), shape.mention(loop)),
        f"the loop `{loop}` is in the body of the loop `{outer}`",
        help=f"write the outer loop as a `for`, or `call` a pipeline that holds `{loop}`; "
        f"to run it afterwards, use `{outer}.done`",
        related=[Label(shape.mention(outer), "the outer loop")],
    )


def _crosses(shape: Shape, edge: Edge, loop: str) -> Diagnostic:
    if shape.escapes(edge):
        other = shape.target_scope(edge)
        place = f"`{edge.target}.{edge.input}`" + (f", which belongs to the loop `{other}`" if other else "")
        message = f"`{edge.shown}` leaves the body of `{loop}` for {place}"
        help = f"a pass gives its result to `{loop}.end`, and what follows the loop takes `{loop}.done`"
        if not shape.nodes[loop].is_declared_loop:
            help = f"read it in an argument or a `return`, where `{edge.source}` is a list; or move the target inside"
            if edge.input == AFTER and edge.port != ERROR:
                help = f"to wait for all the passes, write `use {loop}.ok -> {edge.target}.after`"
    else:
        message = f"the channel `{edge.shown}` enters the body of `{loop}`, where every pass would need it again"
        help = "make the channel the loop's first parameter, or collect it into a list before the loop"
        if not shape.nodes[loop].is_declared_loop:
            help = "collect it into a list before the loop, or move its sender inside"
    return ESCAPING_EDGE.at(edge.span, message, help=help, related=[Label(shape.mention(loop), "the loop")])
