"""Reads a JSON graph into the IR, and after the check completes the graph with what that worked out.

`origins` reads the strings that hold types and expressions, and knows where each part is written. `definitions` turns
a node into the declaration that a source would write, and `blocks` into a statement of its pipeline.
`layout` compares and fills in what a graph may leave out.
"""

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context
from pipec_compiler.check.names import Namespace
from pipec_compiler.readers.graph.blocks import nest, read_bindings, read_statement
from pipec_compiler.readers.graph.definitions import read_node, read_ports
from pipec_compiler.readers.graph.layout import apply_layout
from pipec_compiler.readers.graph.origins import Origin, Origins
from pipec_compiler.readers.graph.triggers import completed_triggers, read_trigger
from pipec_compiler.readers.source import define
from pipec_grammar import syntax
from pipec_grammar.errors import ParseError
from pipec_grammar.expression import Name
from pipec_model.graph import nodes
from pipec_model.graph.nodes import INPUT, OUTPUT, VALUE
from pipec_model.graph.type_names import declared_type
from pipec_model.values.types import GENERIC_TYPES, PLAIN_TYPES, UNKNOWN, UNKNOWN_TYPE, Choice, FileType, Record, Type


class GraphReader:
    """With `outline`, it leaves out what the nodes do, which is enough to wire a graph that is known to be valid."""

    def __init__(self, graph: nodes.Graph, context: Context, *, outline: bool = False) -> None:
        self._graph, self._context, self._module = graph, context, context.module
        self._origins = Origins(graph, context, outline)
        self._flows: list[tuple[nodes.Flow, ir.Pipeline, Origin]] = []

    def read(self) -> None:
        graph, root, module = self._graph, Origin(self._origins, ()), self._module
        self._context.types[""] = UNKNOWN
        record_names = Namespace("a type", self._context.report, (*PLAIN_TYPES, *GENERIC_TYPES))
        for name, definition in graph.types.items():
            here = root.at("types", name)
            type_ = self._type(name, definition, here)
            if record_names.declare(here.name(name)):
                self._context.types[name] = type_
        for key, variable in graph.state.items():
            here = root.at("state", key)
            type, initial = here.at("type").type(variable.type), here.data(variable, "initial")
            variable.persistent |= variable.shared
            state = syntax.State(here.span, here.name(key), type, initial, variable.persistent, shared=variable.shared)
            module.written.append(state)
        for key, entry in graph.constants.items():
            here = root.at("constants", key)
            constant = define(syntax.Let(here.span, here.name(key), here.data(entry, "value")), module)
            constant.declared_type = here.at("type").type(entry.type)
            module.declared.append(constant)
            self._context.constants[key.rpartition(":")[0]][key.rpartition(":")[2]] = constant
        for name, flow in graph.pipelines.items():
            module.names[name] = module.callees[name] = self._flow(name, flow, root.at("pipelines", name))
        module.root = self._flow(graph.name, graph, root)
        module.written += [read_trigger(each, root.at("triggers", n)) for n, each in enumerate(graph.triggers)]

    def complete(self) -> None:
        """Call this after the check. The graph is then as the runtime needs it, unless there are errors."""
        self._origins.write_back()
        if checked := [trigger for trigger, _ in self._module.triggers]:
            self._graph.triggers = completed_triggers(
                self._graph.triggers, checked, Origin(self._origins, ("triggers",))
            )
        if not any(each.code is UNKNOWN_TYPE for each in self._module.diagnostics):
            for flow, pipeline, origin in self._flows:
                if pipeline.is_well_wired:
                    apply_layout(flow, pipeline, origin)

    def place_diagnostics(self) -> None:
        self._module.diagnostics[:] = self._origins.placed(self._module.diagnostics)

    def _type(self, name: str, definition: nodes.TypeDefinition, here: Origin) -> Type:
        try:
            type = declared_type(name, definition)
        except ParseError as error:
            here.refuse(UNKNOWN_TYPE, error.diagnostic.message, error.diagnostic.help)
            return UNKNOWN
        written: syntax.TypeDeclaration
        if isinstance(definition, dict):
            written = syntax.Record(here.span, here.name(name), read_ports(definition, here, computed_defaults=False))
        elif isinstance(type, Choice):
            written = syntax.ChoiceType(here.span, here.name(name), tuple(map(here.text, type.choices)))
        elif isinstance(type, FileType):
            companions = tuple(map(here.text, type.companions))
            written = syntax.FileType(here.span, here.name(name), here.name("File"), companions)
        else:
            return type
        declaration: ir.RecordDeclaration = define(written, self._module)
        self._module.declared.append(declaration)
        return declaration.type

    def _flow(self, name: str, flow: nodes.Flow, here: Origin) -> ir.Pipeline:
        inputs, outputs = (
            read_ports(flow.inputs, here.at("inputs")),
            read_ports(flow.outputs, here.at("outputs"), takes_values=True),
        )
        pipeline: ir.Pipeline = define(
            syntax.Pipeline(here.span, here.name(name), inputs, outputs, (), flow.doc), self._module
        )
        pipeline.module, pipeline.unnamed, pipeline.frame = flow.module, flow.unnamed, ir.FrameAccess(Record("vars"))
        if flow.unnamed and list(flow.outputs) != [VALUE]:
            message = f"`unnamed` needs exactly one output, called `{VALUE}`"
            here.at("unnamed").refuse(INVALID_DECLARATION, message, "rename the output, or remove `unnamed`")
            pipeline.unnamed = False
        ids = Namespace("a node", self._context.report, (INPUT, OUTPUT))
        arrows = [_arrow(edge, here.at("edges", number)) for number, edge in enumerate(flow.edges)]
        made: dict[str, ir.Node] = {}
        fed = {edge.target for edge in flow.edges if edge.alias is not None}
        for number, node in enumerate(flow.nodes):
            origin = here.at("nodes", number)
            id = origin.at("id").name(node.id)
            if not ids.declare(id):
                pipeline.sound = False
                continue
            made[node.id] = read_statement(node, id, origin, fed)
            if isinstance(made[node.id], ir.Use):
                pipeline.members[node.id] = read_node(node, id, origin, pipeline.frame.variables)
            arrows += [_arrow(edge, origin.at("next")) for edge in nodes.all_edges(nodes.Flow(nodes=[node]))]
        pipeline.body = [*nest(flow, made, here), *arrows]
        if results := read_bindings(flow.outputs, here.at("outputs")):
            pipeline.body.append(ir.Return(here.at("outputs").span, None, results))
        self._module.declared += [*pipeline.members.values(), pipeline]
        self._flows.append((flow, pipeline, here))
        return pipeline


def _arrow(edge: nodes.Edge, here: Origin) -> ir.Arrow:
    span = here.span
    source = syntax.End(span, Name(span, edge.source), Name(span, edge.port))
    return ir.Arrow(span, source, syntax.End(span, Name(span, edge.target), Name(span, edge.input)), alias=edge.alias)
