"""Turns a pipeline's arrows into edges, working out the ports that they omit."""

from collections.abc import Mapping

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.names import kind_of
from pipec_compiler.ir.members import boundary
from pipec_compiler.ir.wiring import Edge, Node, Wiring
from pipec_compiler.topology.edge_types import fits_as_element
from pipec_compiler.topology.references import MOST_SUGGESTIONS, UNKNOWN_NODE, check_source_port, check_target_port
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Edit, Fix, Label, Report, listed, nearest_name
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.graph.nodes import AFTER, INPUT, OK, OUTPUT
from pipec_model.values.types import UNKNOWN, Type, fits, parts

AMBIGUOUS_PORT = Code("T0006", "graph.ambiguous_port")


def connect(pipeline: ir.Pipeline, members: Mapping[str, Node], context: Context) -> Wiring:
    nodes = dict(zip((INPUT, OUTPUT), boundary(pipeline), strict=True))
    wiring = Wiring(name=pipeline.name, span=pipeline.span, nodes=nodes, edges=[], parallel=set())
    connector = _Connector(wiring, members, context)
    for statement, group in ir.walk(pipeline.body):
        if isinstance(statement, ir.Arrow):
            connector.add(statement, group)
        elif (node := connector.node(statement.node.node, group)) and statement.node.port:
            _has_port(node, statement.node, context.report, leaving=True)
    return wiring


def settle(arrow: ir.Arrow, source: Node, target: Node, report: Report) -> Edge | None:
    """The edge that an arrow between these nodes comes to, or None after a report."""
    leaves = _has_port(source, arrow.source, report, leaving=True)
    if not (_has_port(target, arrow.target, report, leaving=False) and leaves):
        return None
    ports = _ports(source, arrow.source, target, arrow.target, report)
    return ports and Edge(source.name, ports[0], target.name, ports[1], arrow.span)


class _Connector:
    def __init__(self, wiring: Wiring, members: Mapping[str, Node], context: Context) -> None:
        self._wiring, self._members, self._context = wiring, members, context
        self._meant: dict[str, str | None] = {}

    def add(self, arrow: ir.Arrow, group: Span | None) -> None:
        source, target = self.node(arrow.source.node, group), self.node(arrow.target.node, group)
        if source and target and (edge := settle(arrow, source, target, self._context.report)):
            self._wiring.edges.append(replace(edge, block=group) if group else edge)
            return
        report: Report = (lambda _: None) if source and target else self._context.report
        for node, end, loose in (
            (source, arrow.source, self._wiring.loose_sources),
            (target, arrow.target, self._wiring.loose_targets),
        ):
            is_known = node and _has_port(node, end, report, leaving=end is arrow.source)
            loose.add(
                (self._meant.get(end.node.text) or end.node.text, end.port.text if is_known and end.port else None)
            )

    def node(self, name: Name, group: Span | None) -> Node | None:
        """Make the named node part of the pipeline. None means that nothing is known of its ports."""
        text, wiring, context = name.text, self._wiring, self._context
        node = wiring.nodes.get(text) or self._members.get(text)
        if text in context.module.names and (text in context.doubtful or context.module.names[text] is None):
            node = Node(name=text, kind="unknown", span=name.span)
        if node is None:
            self._report_unknown(name)
            return None
        wiring.nodes[text] = node
        wiring.mentions.setdefault(text, name.span)
        if group and text not in (INPUT, OUTPUT):
            wiring.parallel.add(text)
        return None if node.kind == "unknown" else node

    def _report_unknown(self, name: Name) -> None:
        text, context = name.text, self._context
        message = f"there is no task, switch or loop `{text}`"
        help = f"declare it with `task {text} {{ … }}`, or import it"
        if context.is_graph:
            message, help = f"an edge names `{text}`, which is no node", "name the `id` of one of `nodes`"
            if text.rpartition(".")[0] in self._wiring.nodes:
                self._meant[text], help = None, "write the port apart, as `port` or `input`"
        elif named := context.module.names.get(text):
            message = f"`{text}` is a {kind_of(named)}, not a task, switch or loop"
            self._meant[text], help = None, "only tasks, switches and loops can be connected"
            if isinstance(named, ir.Pipeline):
                help = f"run it from a task, as in `task Run{text} {{ call {text} }}`, and use that task"
        if text not in self._meant and len(self._meant) < MOST_SUGGESTIONS:
            defined = (each for each, named in context.module.names.items() if isinstance(named, ir.Definition | None))
            self._meant[text] = nearest_name(text, [INPUT, OUTPUT, *defined, *self._members])
        meant = self._meant.get(text)
        context.report(UNKNOWN_NODE.unknown(name.span, message, text, [meant] if meant else [], help=help))


def _has_port(node: Node, end: syntax.End, report: Report, *, leaving: bool) -> bool:
    port = end.port or Name(end.span, OK if leaving else AFTER)
    return (check_source_port if leaving else check_target_port)(node.name, node, port.text, port.span, report)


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
    if source.kind == "switch" or source.is_loop:
        message = f"`{name}` is a {'loop' if source.is_loop else 'switch'}, so a connection must name its port"
    elif not takes_value or not source.outputs:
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
