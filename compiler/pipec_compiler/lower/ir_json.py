"""A checked file as JSON, for `build --emit ir`. Unlike a graph, it keeps every pipeline's connections as written."""

from collections.abc import Mapping
from typing import Any

from msgspec import to_builtins

from pipec_compiler import ir
from pipec_compiler.ir.wiring import Edge
from pipec_compiler.lower.names import GraphNames
from pipec_compiler.lower.nodes import Joints, lower_node
from pipec_grammar.source import Span

FORMAT = "pipec.ir/1"


def ir_json(module: ir.Module) -> dict[str, Any]:
    """Nodes and types take the same shape as in a graph."""
    names = GraphNames(module, module.pipelines.values())
    for named in module.names.values():
        if isinstance(named, ir.RecordDeclaration):
            names.type(named.type)
    state = {
        name: {"type": names.type(each.type), "initial": each.initial, "persistent": each.persistent, "doc": each.doc}
        for name, each in module.state.items()
    }
    nodes = [
        lower_node(name, each, Joints(), names)
        for name, each in module.names.items()
        if isinstance(each, ir.Definition)
    ]
    pipelines = [_pipeline(pipeline, names) for pipeline in module.pipelines.values()]
    document: dict[str, Any] = to_builtins(
        {
            "format": FORMAT,
            "file": module.file.name,
            "imports": [names.module(imported.file) for imported in module.imports],
            "types": names.types(),
            "state": state,
            "nodes": nodes,
            "pipelines": pipelines,
            "triggers": [trigger for trigger, _ in module.triggers],
        }
    )
    return document


def _pipeline(pipeline: ir.Pipeline, names: GraphNames) -> dict[str, Any]:
    edges = {edge.span.start: edge for edge in pipeline.wiring.edges} if pipeline.wiring else {}
    return {
        "name": pipeline.name,
        "doc": pipeline.doc,
        "source": names.position(pipeline),
        "inputs": {name: names.port(port) for name, port in pipeline.parameters.items()},
        "outputs": {name: names.port(port) for name, port in pipeline.outputs.items()},
        "unnamed": pipeline.unnamed,
        "connections": [_connection(each, edges) for each in pipeline.body],
    }


def _connection(written: ir.Statement, edges: Mapping[int, Edge]) -> dict[str, Any]:
    """`edges` gives the settled ports of the connection that starts at each offset."""
    if isinstance(written, ir.Group):
        return {"parallel": [_connection(each, edges) for each in written.body], **_place(written.span)}
    if isinstance(written, ir.Use):
        return {"node": written.node.node.text, **_place(written.span)}
    edge = edges[written.span.start]
    return {"from": edge.source, "port": edge.port, "to": edge.target, "input": edge.input, **_place(written.span)}


def _place(span: Span) -> dict[str, int]:
    line, column = span.source.position(span.start)
    return {"line": line, "column": column}
