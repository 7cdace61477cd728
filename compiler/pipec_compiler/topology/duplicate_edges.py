"""A connection that is written twice."""

import re

from pipec_compiler.ir.wiring import Edge, Wiring
from pipec_grammar.diagnostic import Code, Edit, Fix, Label, Report
from pipec_grammar.source import Span

REPEATED_CONNECTION = Code("T0010", "graph.repeated_connection", "warning")

_SEMICOLON = re.compile(r"(?:\s|//.*+)*+;")
_LINE_END = re.compile(r"[ \t]*\n")


def check_repeats(wiring: Wiring, report: Report) -> None:
    firsts = {_ends(edge): edge for edge in reversed(wiring.edges)}
    for edge in wiring.edges:
        if (first := firsts[_ends(edge)]) is edge:
            continue
        # Alone in another block, the repeat may be what makes its nodes parallel, or all that the block holds.
        removable = edge.group in (None, first.group)
        report(
            REPEATED_CONNECTION.at(
                edge.span,
                f"`{edge.shown}` is already connected to `{edge.target}.{edge.input}`",
                help="a repeated connection delivers once, so keep only one of them",
                related=[Label(first.span, "first connected here")],
                fix=Fix("Remove the repeat", (Edit(_extent(edge.span), ""),), safe=True) if removable else None,
            )
        )


def distinct(edges: list[Edge]) -> list[Edge]:
    """The first of each set of repeats, in written order."""
    seen: dict[tuple[str, ...], Edge] = {}
    for edge in edges:
        seen.setdefault(_ends(edge), edge)
    return list(seen.values())


def _ends(edge: Edge) -> tuple[str, ...]:
    return edge.source, edge.port, edge.target, edge.input, edge.path if edge.kind == "read" else ""


def _extent(connection: Span) -> Span:
    """A connection with its semicolon, and with its line if nothing else is on it."""
    source, start, end = connection.source, connection.start, connection.end
    if semicolon := _SEMICOLON.match(source.text, end):
        end = semicolon.end()
    if line_end := _LINE_END.match(source.text, end):
        line_start = source.offset(connection.line)
        if not source.text[line_start:start].strip():
            start, end = line_start, line_end.end()
    return source.span(start, end)
