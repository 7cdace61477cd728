"""The ports that one arrow joins, where it leaves them out."""

from pipec_compiler import ir
from pipec_compiler.ir.wiring import Edge, Node
from pipec_compiler.topology.edge_types import fits_as_element
from pipec_compiler.topology.references import check_source_port, check_target_port
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Edit, Fix, Label, Report, listed
from pipec_model.graph.nodes import AFTER, OK
from pipec_model.values.types import UNKNOWN, Type, fits, parts

AMBIGUOUS_PORT = Code("T0006", "graph.ambiguous_port")


def settle(arrow: ir.Arrow, source: Node, target: Node, report: Report) -> Edge | None:
    """The edge that an arrow between these nodes comes to, or None after a report."""
    leaves = has_port(source, arrow.source, report, leaving=True)
    if not (has_port(target, arrow.target, report, leaving=False) and leaves):
        return None
    ports = _ports(source, arrow.source, target, arrow.target, report)
    return ports and Edge(source.name, ports[0], target.name, ports[1], arrow.span)


def turning_round(source: syntax.End, target: syntax.End) -> tuple[Fix, str]:
    """The fix for a reversed arrow, and the help that goes with it."""
    edits = (Edit(source.span, target.span.text), Edit(target.span, source.span.text))
    return Fix("Turn it round", edits), f"turn it round: `use {target.span.text} -> {source.span.text}`"


def has_port(node: Node, end: syntax.End, report: Report, *, leaving: bool) -> bool:
    port, span = (end.port.text, end.port.span) if end.port else (OK if leaving else AFTER, end.span)
    return (check_source_port if leaving else check_target_port)(node.name, node, port, span, report)


def _ports(source: Node, start: syntax.End, target: Node, finish: syntax.End, report: Report) -> tuple[str, str] | None:
    named_input = finish.port.text if finish.port else None
    takes_value = target.takes(named_input) is not None if named_input else bool(target.inputs)
    port = start.port.text if start.port else _source_port(source, start, takes_value, report)
    if port is None:
        return None
    value = source.gives(port)
    if value is None or not takes_value:
        return source.ordering_port(port), named_input or AFTER
    input = named_input or _target_port(target, finish, port, value, report)
    return None if input is None else (port, input)


def _source_port(source: Node, end: syntax.End, takes_value: bool, report: Report) -> str | None:
    name = end.node.text
    if source.kind == "switch" or source.is_declared_loop:
        message = f"`{name}` is a {'loop' if source.is_loop else 'switch'}, so a connection must name its port"
    elif not takes_value or not source.outputs or source.kind == "for":
        return OK
    elif len(source.outputs) == 1:
        return next(iter(source.outputs))
    else:
        message = f"`{name}` gives several values, so a connection must name one"
    _report_ambiguous(source, end, message, list(source.outputs), report)
    return None


def _target_port(target: Node, end: syntax.End, port: str, value: Type, report: Report) -> str | None:
    if len(target.inputs) == 1:
        return next(iter(target.inputs))
    if port in target.inputs:
        return port
    wanted = {name: each.type or UNKNOWN for name, each in target.inputs.items()}
    fitting = [name for name, type in wanted.items() if fits(value, type)]
    fitting = fitting or [name for name, type in wanted.items() if fits_as_element(value, type)]
    if len(fitting) == 1:
        return fitting[0]
    if not any(UNKNOWN in parts(type) for type in (value, *(wanted[name] for name in fitting))):
        message = (
            f"a value of type `{value}` fits several ports of `{end.node.text}`"
            if fitting
            else f"a value of type `{value}` fits none of the ports of `{end.node.text}`: "
            + listed(f"{name}: {type}" for name, type in wanted.items())
        )
        _report_ambiguous(target, end, message, fitting or [*wanted, AFTER], report)
    return None


def _report_ambiguous(node: Node, end: syntax.End, message: str, ports: list[str], report: Report) -> None:
    choices = [f"{end.node.text}.{port}" for port in ports]
    fix = Fix(f"Change to `{choices[0]}`", (Edit(end.span, choices[0]),)) if len(choices) == 1 else None
    related = [Label(node.span, "its ports are declared here")]
    report(AMBIGUOUS_PORT.at(end.span, message, help=f"write {listed(choices, 'or')}", related=related, fix=fix))
