"""Turn a pipeline's `use` lines into edges, working out the ports that they omit."""

from collections.abc import Iterable, Mapping

from pipec_compiler.topology.edge_types import fits_as_element
from pipec_compiler.topology.references import (
    MOST_SUGGESTIONS,
    UNKNOWN_NODE,
    PortCheck,
    check_source_port,
    check_target_port,
)
from pipec_compiler.wiring import Edge, Node, Wiring
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Edit, Fix, Label, Report, listed, nearest_name
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.graph.nodes import AFTER, INPUT, OK, OUTPUT
from pipec_model.values.types import UNKNOWN, Type, fits, parts

AMBIGUOUS_PORT = Code("T0006", "graph.ambiguous_port")


def connect(
    pipeline: syntax.Pipeline,
    input: Node,
    output: Node,
    nodes: Mapping[str, Node],
    other_names: Mapping[str, str],
    report: Report,
) -> Wiring:
    """`nodes` are all that the pipeline could name; `other_names` says whether a name is a pipeline or a record."""
    wiring = Wiring(
        name=pipeline.name.text, span=pipeline.name.span, nodes={INPUT: input, OUTPUT: output}, edges=[], parallel=set()
    )
    _Connector(wiring, nodes, other_names, report).add_all(pipeline.connections, None)
    return wiring


class _Connector:
    def __init__(
        self, wiring: Wiring, declared: Mapping[str, Node], other_names: Mapping[str, str], report: Report
    ) -> None:
        self.wiring = wiring
        self.declared = declared
        self.other_names = other_names
        self.report = report
        self.meant: dict[str, str | None] = {}

    def add_all(self, connections: Iterable[syntax.Use | syntax.Parallel], block: Span | None) -> None:
        """`block` is the innermost `parallel` around them."""
        for each in connections:
            if isinstance(each, syntax.Use):
                self._add(each, block)
            else:
                self.add_all(each.connections, each.span)

    def _add(self, use: syntax.Use, block: Span | None) -> None:
        source = self._node(use.source.node, block)
        if source and (use.source.port or use.target):
            source = self._with_port(source, use.source, OK, check_source_port)
        if use.target is None:
            return
        target = self._node(use.target.node, block)
        if target:
            target = self._with_port(target, use.target, AFTER, check_target_port)
        ports = self._ports(source, use.source, target, use.target) if source and target else None
        if ports is None:
            self.wiring.loose_sources.add(self._loose(use.source, source))
            self.wiring.loose_targets.add(self._loose(use.target, target))
        else:
            self.wiring.edges.append(
                Edge(use.source.node.text, ports[0], use.target.node.text, ports[1], use.span, block)
            )

    def _node(self, name: Name, block: Span | None) -> Node | None:
        """Make the named node part of the pipeline. None means that nothing is known of its ports."""
        node = self.wiring.nodes.get(name.text) or self.declared.get(name.text)
        if node is None:
            self._report_unknown(name)
            return None
        self.wiring.nodes[name.text] = node
        self.wiring.mentions.setdefault(name.text, name.span)
        if block and name.text not in (INPUT, OUTPUT):
            self.wiring.parallel.add(name.text)
        return None if node.kind == "unknown" else node

    def _with_port(self, node: Node, end: syntax.End, implied: str, check: PortCheck) -> Node | None:
        port = end.port or Name(end.span, implied)
        return node if check(end.node.text, node, port.text, port.span, self.report) else None

    def _report_unknown(self, name: Name) -> None:
        text = name.text
        if kind := self.other_names.get(text):
            help = (
                f"run it from a task, as in `task Run{text} {{ call {text} }}`, and use that task"
                if kind == "pipeline"
                else "only tasks, switches and loops can be connected"
            )
            self.report(UNKNOWN_NODE.at(name.span, f"`{text}` is a {kind}, not a task, switch or loop", help=help))
            return
        if text not in self.meant and len(self.meant) < MOST_SUGGESTIONS:
            self.meant[text] = nearest_name(text, [INPUT, OUTPUT, *self.declared])
        meant = self.meant.get(text)
        message = f"there is no task, switch or loop `{text}`"
        help = f"declare it with `task {text} {{ … }}`, or import it"
        self.report(UNKNOWN_NODE.unknown(name.span, message, text, [meant] if meant else [], help=help))

    def _loose(self, end: syntax.End, resolved: Node | None) -> tuple[str, str | None]:
        name = self.meant.get(end.node.text) or end.node.text
        return name, end.port.text if resolved and end.port else None

    def _ports(self, source: Node, start: syntax.End, target: Node, finish: syntax.End) -> tuple[str, str] | None:
        named_input = finish.port.text if finish.port else None
        takes_value = target.takes(named_input) is not None if named_input else bool(target.inputs)
        port = start.port.text if start.port else self._source_port(source, start, takes_value)
        if port is None:
            return None
        value = source.gives(port)
        if value is None or not takes_value:
            return source.ordering_port(port), named_input or AFTER
        input = named_input or self._target_port(target, finish, port, value)
        return None if input is None else (port, input)

    def _source_port(self, source: Node, end: syntax.End, takes_value: bool) -> str | None:
        name = end.node.text
        if source.kind == "switch" or source.is_loop:
            message = f"`{name}` is a {'loop' if source.is_loop else 'switch'}, so a connection must name its port"
        elif not takes_value or not source.outputs:
            return OK
        elif len(source.outputs) == 1:
            return next(iter(source.outputs))
        else:
            message = f"`{name}` gives several values, so a connection must name one"
        self._report_ambiguous(source, end, message, list(source.outputs))
        return None

    def _target_port(self, target: Node, end: syntax.End, port: str, value: Type) -> str | None:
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
            self._report_ambiguous(target, end, message, fitting or [*wanted, AFTER])
        return None

    def _report_ambiguous(self, node: Node, end: syntax.End, message: str, ports: list[str]) -> None:
        choices = [f"{end.node.text}.{port}" for port in ports]
        fix = Fix(f"Change to `{choices[0]}`", (Edit(end.span, choices[0]),)) if len(choices) == 1 else None
        related = [Label(node.span, "its ports are declared here")]
        self.report(
            AMBIGUOUS_PORT.at(end.span, message, help=f"write {listed(choices, 'or')}", related=related, fix=fix)
        )
