"""Turns a pipeline's statements into its wiring: a node for each use, `let` and block, and their edges."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.bindings import Aliases, Binder, element_of
from pipec_compiler.check.context import Context
from pipec_compiler.check.names import kind_of
from pipec_compiler.check.ports import has_port, settle, turning_round
from pipec_compiler.ir.members import boundary
from pipec_compiler.ir.wiring import Edge, Node, Port, Wiring
from pipec_compiler.topology.merges import COMPETING_SOURCES
from pipec_compiler.topology.references import MOST_SUGGESTIONS, UNKNOWN_NODE
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic, Edit, Fix, Report, near_names
from pipec_grammar.expression import Expression, Literal, Name
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse
from pipec_model.graph.nodes import AFTER, CONCURRENCY, INDEX, INPUT, ITEM, ITEMS, OK, OUTPUT, VALUE
from pipec_model.values.types import INT, UNKNOWN, Type, resolve_type

# By the `id` of an arrow's span, which its edge keeps alive: the nodes that it joined, and that edge.
SettledArrows = dict[int, tuple[Node, Node, Edge]]


def connect(
    pipeline: ir.Pipeline, members: Mapping[str, Node], context: Context, earlier: SettledArrows, settled: SettledArrows
) -> Wiring:
    """`members` are the nodes that use definitions. Edges are in the order in which they are written.

    An arrow that the check before this one left in `earlier` is not worked out again. All go into `settled`.
    """
    nodes = dict(zip((INPUT, OUTPUT), boundary(pipeline), strict=True))
    wiring = Wiring(name=pipeline.name, span=pipeline.span, nodes=nodes, edges=[], parallel=set())
    connector = _Connector(pipeline, wiring, members, context)
    statements = [(statement, group) for statement, group, _ in ir.walk(pipeline.body)]
    for statement, group in statements:
        connector.mention(statement, group)
    for name in nodes:
        if block := pipeline.block_of.get(name):
            wiring.blocks[name] = Edge(block.owner.name.text, block.port, name, "", wiring.mentions[name], kind="block")
    arrows = [each for each, _ in statements if isinstance(each, ir.Arrow)]
    aliases = connector.aliases(arrows)
    bound: Mapping[ir.Binding, list[Edge]] = {}
    if aliases or any(
        isinstance(each, ir.Return) or (isinstance(each, ir.Node) and each.bindings) for each, _ in statements
    ):
        binder = Binder(pipeline, wiring, context)
        binder.bind([each for each in arrows if each.alias is None], aliases)
        bound = binder.edges
    for statement, group in statements:
        if not isinstance(statement, ir.Arrow):
            wiring.edges += [edge for binding in statement.bindings for edge in bound.get(binding, ())]
        elif statement.alias is None:
            known, ends = earlier.get(id(statement.span)), (statement.source.node.text, statement.target.node.text)
            if not (known and known[0] is nodes.get(ends[0]) and known[1] is nodes.get(ends[1])):
                edge = connector.edge_of(statement)
                known = (nodes[ends[0]], nodes[ends[1]], edge) if edge else None
            if known:
                settled[id(statement.span)] = known
                group = statement.span if statement.is_chained else group
                wiring.edges.append(replace(known[2], group=group) if group else known[2])
    if context.is_graph and bound:
        _in_written_order(wiring.edges, arrows)
    return wiring


class _Connector:
    def __init__(self, pipeline: ir.Pipeline, wiring: Wiring, members: Mapping[str, Node], context: Context) -> None:
        self._pipeline, self._wiring, self._members, self._context = pipeline, wiring, members, context
        self._near: dict[str, tuple[str, ...]] = {}

    def mention(self, statement: ir.Node | ir.Return | ir.Arrow, group: Span | None) -> None:
        """Make the nodes that a statement names part of the pipeline."""
        wiring = self._wiring
        if isinstance(statement, ir.Arrow):
            for name in (statement.source.node, statement.target.node):
                if name.text in wiring.mentions and not group:
                    continue
                # Only the `parallel` around a loop itself makes its passes overlap.
                self._mention(name, bool(group) and not isinstance(self._pipeline.nodes.get(name.text), ir.For))
        elif isinstance(statement, ir.Node):
            name = statement.name
            self._mention(name, bool(group) or statement.is_parallel)
            if self._pipeline.nodes.get(name.text) is statement:
                wiring.mentions[name.text] = name.span
                if isinstance(statement, ir.For):
                    is_concurrent = _is_concurrent(statement, name.text in wiring.parallel)
                    wiring.nodes[name.text] = replace(wiring.nodes[name.text], concurrent=is_concurrent)
            if isinstance(statement, ir.Use) and statement.port and (node := self._known(name)):
                has_port(node, syntax.End(statement.span, name, statement.port), self._context.report, leaving=True)

    def aliases(self, arrows: list[ir.Arrow]) -> Aliases:
        found: Aliases = defaultdict(dict)
        for arrow in arrows:
            if arrow.alias is None or not (arrow.source.port and arrow.target.port):
                continue
            source, target = self._known(arrow.source.node), (arrow.target.node.text, arrow.target.port.text)
            if arrow.alias in found.get(target, ()):
                message = f"two edges bring `{arrow.alias}` to `{target[0]}.{target[1]}`"
                self._context.report(COMPETING_SOURCES.at(arrow.span, message, help="give each its own `as`"))
            elif source and has_port(source, arrow.source, self._context.report, leaving=True):
                port = arrow.source.port.text
                is_record = port == OK and source.kind in ("task", "let") and bool(source.outputs)
                if self._known(arrow.target.node):
                    found[target][arrow.alias] = ir.Read(arrow.span, arrow.alias, source.name, port, is_record)
            else:
                self._pipeline.doubtful.add(arrow.alias.partition(".")[0])
        return found

    def edge_of(self, arrow: ir.Arrow) -> Edge | None:
        """None if it does not resolve. Its ends are then noted as loose."""
        source, target = self._known(arrow.source.node), self._known(arrow.target.node)
        if target and target.kind in ("let", "for") and not self._context.is_graph:
            # Its statement gives all of its inputs, so an arrow can only order it.
            target = replace(target, inputs={})
        if source and target:
            faults: list[Diagnostic] = []
            if edge := settle(arrow, source, target, faults.append):
                return edge
            if self._is_reversed(arrow, source, target):
                return None
            for fault in faults:
                self._context.report(fault)
        report: Report = (lambda _: None) if source and target else self._context.report
        for node, end, loose in (
            (source, arrow.source, self._wiring.loose_sources),
            (target, arrow.target, self._wiring.loose_targets),
        ):
            is_known = node and has_port(node, end, report, leaving=end is arrow.source)
            name, *_ = self._near.get(end.node.text) or [end.node.text]
            loose.add((name, end.port.text if is_known and end.port else None))
        return None

    def _is_reversed(self, arrow: ir.Arrow, source: Node, target: Node) -> bool:
        """Report an arrow whose ports exist only on the other sides of its nodes."""
        faults: list[Diagnostic] = []
        has_port(source, arrow.source, faults.append, leaving=True)
        has_port(target, arrow.target, faults.append, leaving=False)
        if not faults or arrow.is_chained or self._context.is_graph:
            return False
        edge = settle(ir.Arrow(arrow.span, arrow.target, arrow.source), target, source, lambda _: None)
        if edge is None or (edge.input == AFTER and not (arrow.source.port or arrow.target.port)):
            return False
        fix, help = turning_round(arrow.source, arrow.target)
        self._context.report(replace(faults[0], help=help, fix=fix, unknown=None))
        self._wiring.loose_sources.add((edge.source, edge.port))
        self._wiring.loose_targets.add((edge.target, edge.input))
        return True

    def _known(self, name: Name) -> Node | None:
        """None means that nothing is known of its ports."""
        node = self._wiring.nodes.get(name.text)
        return node if node and node.kind != "unknown" else None

    def _mention(self, name: Name, is_parallel: bool) -> None:
        text, wiring = name.text, self._wiring
        if text not in wiring.nodes:
            if (node := self._node(name)) is None:
                return
            wiring.nodes[text] = node
        wiring.mentions.setdefault(text, name.span)
        if is_parallel and text not in (INPUT, OUTPUT):
            wiring.parallel.add(text)

    def _node(self, name: Name) -> Node | None:
        text, context, made = name.text, self._context, self._pipeline.nodes.get(name.text)
        if made and not isinstance(made, ir.Use):
            return _own_node(made, context)
        used = made.definition if isinstance(made, ir.Use) and made.definition and not context.is_graph else name
        is_broken = used.text in context.doubtful or context.module.names.get(used.text, self) is None
        if not is_broken and text not in self._pipeline.doubtful:
            if text in self._members:
                node = self._members[text]
                if isinstance(made, ir.Use) and (made.has_arguments or made.definition):
                    return replace(node, is_local=bool(made.definition), has_arguments=made.has_arguments)
                return node
            self._report_unknown(used)
            if made is None:
                return None
            if used is name:
                self._pipeline.doubtful.update(set(self._near.get(text, ())[:1]) - self._members.keys())
        return Node(name=text, kind="unknown", span=name.span)

    def _report_unknown(self, name: Name) -> None:
        text, context = name.text, self._context
        message = f"there is no task, switch or loop `{text}`"
        help = f"declare it with `task {text} {{ … }}`, or import it"
        if context.is_graph:
            message, help = f"an edge names `{text}`, which is no node", "name the `id` of one of `nodes`"
            if text.rpartition(".")[0] in self._wiring.nodes:
                self._near[text], help = (), "write the port apart, as `port` or `input`"
        elif isinstance(named := context.module.names.get(text), ir.Pipeline):
            fix = Fix(f"Change to `{text}()`", (Edit(name.span, f"{text}()"),))
            follows_use = name.span.source.text[: name.span.start].rstrip().endswith("use")
            is_alone = follows_use and not name.span.source.text.startswith(".", name.span.end)
            message = f"`{text}` is a pipeline, which becomes a node only with arguments or a name"
            help = f"write `use {text}()`, with any arguments, or `use {text} as Name`"
            context.report(UNKNOWN_NODE.at(name.span, message, help=help, fix=fix if is_alone else None))
            return
        elif named or text in self._pipeline.parameters:
            message = f"`{text}` is a {kind_of(named) if named else 'parameter'}, not a task, switch or loop"
            self._near[text], help = (), "only tasks, switches and loops can be connected"
            if not isinstance(named, ir.RecordDeclaration):
                help = f"pass it as an argument, as in `use Task({text})`" + (
                    "" if named else f", or write `input.{text}`"
                )
        if text not in self._near and len(self._near) < MOST_SUGGESTIONS:
            defined = (each for each, named in context.module.names.items() if isinstance(named, ir.WithPorts | None))
            self._near[text] = near_names(
                text, {INPUT, OUTPUT, *defined, *self._pipeline.nodes} - {text, self._pipeline.name}
            )
        context.report(UNKNOWN_NODE.unknown(name.span, message, text, self._near.get(text, ()), help=help))


def _own_node(made: ir.Node, context: Context) -> Node:
    """The node of a `let` or a block. A source's types are filled in when its expressions are checked."""
    name, span = made.name.text, made.name.span
    values = {each.input.text: each.value for each in made.bindings if each.input}
    if isinstance(made, ir.If):
        cases = {block.port: Port(block.port, None, span) for block in made.blocks}
        conditions = {case: _shortened(value) for case, value in values.items()}
        return Node(name=name, kind="switch", span=span, outputs=cases, conditions=conditions, is_local=True)
    types: dict[str, Type] = {input: INT if input == CONCURRENCY else UNKNOWN for input in values}
    types |= {input: resolve_type(type, context.types, context.report) for input, type in made.types.items()}
    inputs = {input: Port(input, type, span) for input, type in types.items()}
    if isinstance(made, ir.Let):
        return Node(name=name, kind="let", span=span, inputs=inputs, outputs={VALUE: inputs[VALUE]}, is_local=True)
    outputs = {ITEM: Port(ITEM, element_of(types[ITEMS]), span), INDEX: Port(INDEX, INT, span)}
    return Node(name=name, kind="for", span=span, inputs=inputs, outputs=outputs, is_local=True)


def _is_concurrent(loop: ir.For, is_parallel: bool) -> bool:
    limit = next((each.value for each in loop.bindings if each.input and each.input.text == CONCURRENCY), None)
    is_one = isinstance(limit, Literal) and limit.value == 1
    return (is_parallel or limit is not None or CONCURRENCY in loop.types) and not is_one


def _shortened(condition: Expression) -> str:
    text = "…" if isinstance(condition, ir.Data) else unparse(condition)
    return text if len(text) <= 60 else text[:59] + "…"


def _in_written_order(edges: list[Edge], arrows: list[ir.Arrow]) -> None:
    """A graph's edges with `as` keep their places among the others, and those that it leaves out come last."""
    places = {
        (each.target.node.text, each.target.port.text, each.alias or id(each.span)): number
        for number, each in enumerate(arrows)
        if each.target.port
    }
    edges.sort(key=lambda edge: places.get((edge.target, edge.input, edge.path or id(edge.span)), len(arrows)))
