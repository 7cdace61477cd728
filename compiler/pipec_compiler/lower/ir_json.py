"""A checked file as JSON, for `build --emit ir`. Unlike a graph, it keeps every pipeline's statements as written."""

from collections.abc import Mapping
from typing import Any

from msgspec import to_builtins

from pipec_compiler import ir
from pipec_compiler.ir.wiring import Edge, Node, Wiring
from pipec_compiler.lower.names import GraphNames
from pipec_compiler.lower.nodes import NodeEdges, lower_node
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse
from pipec_model.graph.nodes import OUTPUT, Constant

FORMAT = "pipec.ir/1"


def ir_json(module: ir.Module) -> dict[str, Any]:
    """Nodes and types take the same shape as in a graph."""
    names = GraphNames(module, module.pipelines.values())
    for named in module.names.values():
        if isinstance(named, ir.RecordDeclaration):
            names.type(named.type)
    state = {
        name: {
            "type": names.type(each.type),
            "initial": each.initial,
            "persistent": each.persistent,
            "shared": each.shared,
            "doc": each.doc,
        }
        for name, each in module.state.items()
    }
    nodes = [
        lower_node(name, each, NodeEdges(), names)
        for name, each in module.names.items()
        if isinstance(each, ir.Definition)
    ]
    constants = {
        name: Constant(type=names.type(each.type), value=each.value, doc=each.doc)
        for name, each in module.names.items()
        if isinstance(each, ir.Constant)
    }
    pipelines = [_pipeline(pipeline, names) for pipeline in module.pipelines.values()]
    document: dict[str, Any] = to_builtins(
        {
            "format": FORMAT,
            "file": module.file.name,
            "imports": [names.module(imported.file) for imported in module.imports],
            "types": names.types(),
            "state": state,
            **({"constants": constants} if constants else {}),
            "nodes": nodes,
            "pipelines": pipelines,
            "triggers": [trigger for trigger, _ in module.triggers],
        }
    )
    return document


def _pipeline(pipeline: ir.Pipeline, names: GraphNames) -> dict[str, Any]:
    assert pipeline.wiring
    edges = {edge.span.start: edge for edge in pipeline.wiring.edges if edge.kind == "arrow"}
    return {
        "name": pipeline.name,
        "doc": pipeline.doc,
        "source": names.position(pipeline),
        "inputs": {name: names.port(port) for name, port in pipeline.parameters.items()},
        "outputs": {name: names.port(port) for name, port in pipeline.outputs.items()},
        "unnamed": pipeline.unnamed,
        "connections": _body(pipeline.body, pipeline.wiring, edges, names),
    }


def _body(body: list[ir.Statement], wiring: Wiring, edges: Mapping[int, Edge], names: GraphNames) -> list[Any]:
    """`edges` gives the settled ports of the arrow that starts at each offset."""
    return [_statement(each, wiring, edges, names) | _place(each.span) for each in body]


def _statement(written: ir.Statement, wiring: Wiring, edges: Mapping[int, Edge], names: GraphNames) -> dict[str, Any]:
    if isinstance(written, ir.Group):
        return {"parallel": _body(written.body, wiring, edges, names)}
    if isinstance(written, ir.Arrow):
        edge = edges[written.span.start]
        return {"from": edge.source, "port": edge.port, "to": edge.target, "input": edge.input}
    node = wiring.nodes[OUTPUT if isinstance(written, ir.Return) else written.name.text]
    arguments = [_argument(each, node, names) for each in written.bindings]
    if isinstance(written, ir.Return):
        return {"return": arguments}
    entry: dict[str, Any] = {"node" if isinstance(written, ir.Use) else type(written).__name__.lower(): node.name}
    if isinstance(written, ir.Use) and written.definition:
        entry["uses"] = written.definition.text
    if isinstance(written, ir.For):
        entry["variable"] = written.variable.text
    if arguments:
        entry["arguments"] = arguments
    if written.blocks:
        entry["blocks"] = {block.port: _body(block.body, wiring, edges, names) for block in written.blocks}
    return entry


def _argument(binding: ir.Binding, node: Node, names: GraphNames) -> dict[str, Any]:
    input = binding.input.text if binding.input else None
    type = node.takes(input) if input else None
    reads = {read.path: {"from": read.node, "port": read.port} for read in binding.reads}
    return {"input": input, "type": type and names.type(type), "value": unparse(binding.value), "reads": reads}


def _place(span: Span) -> dict[str, int]:
    line, column = span.source.position(span.start)
    return {"line": line, "column": column}
