"""Edges that name a node or a port that is not there."""

from pipec_compiler.ir.wiring import Node
from pipec_grammar.diagnostic import Code, Diagnostic, Report, listed
from pipec_grammar.source import Span
from pipec_model.graph.nodes import AFTER, ERROR, OK

UNKNOWN_NODE = Code("T0002", "graph.unknown_task")
UNKNOWN_PORT = Code("T0005", "graph.unknown_port")

# Finding the nearest name reads every declared name, so a file with thousands of slips stops getting suggestions.
MOST_SUGGESTIONS = 50


def check_source_port(name: str, node: Node, port: str, span: Span, report: Report) -> bool:
    """Whether an edge can leave the node by this port."""
    if node.has_source_port(port):
        return True
    if node.kind == "output":
        report(UNKNOWN_PORT.at(span, "nothing can leave `output`", help="the pipeline's parameters come from `input`"))
    else:
        report(_no_such_port(name, "output", port, span, node.source_ports, node.has_target_port(port)))
    return False


def check_target_port(name: str, node: Node, port: str, span: Span, report: Report) -> bool:
    """Whether an edge can enter the node by this port."""
    if node.has_target_port(port):
        return True
    if node.kind == "input":
        report(UNKNOWN_PORT.at(span, "nothing can enter `input`", help="the pipeline's results go to `output`"))
    else:
        report(_no_such_port(name, "input", port, span, node.target_ports, node.has_source_port(port)))
    return False


def _no_such_port(name: str, side: str, port: str, span: Span, ports: list[str], on_other_side: bool) -> Diagnostic:
    message = f"`{name}` has no {side} port `{port}`; it has {listed(ports)}"
    if on_other_side:
        other = "input" if side == "output" else "output"
        return UNKNOWN_PORT.at(span, message, help=f"`{port}` is an {other} of `{name}`: is the connection reversed?")
    help = f"use {listed(ports, 'or')}"
    if {AFTER, OK, ERROR}.issuperset(ports):
        help = f"declare `{port}` as an {side} of `{name}`, or {help}"
    return UNKNOWN_PORT.unknown(span, message, port, ports, help=help)
