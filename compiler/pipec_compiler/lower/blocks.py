"""Lowers the nodes that a pipeline makes itself, `let`, `for` and `if`, and the arguments of all."""

from collections.abc import Mapping
from typing import Any

from pipec_compiler import ir
from pipec_compiler.lower.names import GraphNames
from pipec_model.graph import nodes
from pipec_model.graph.nodes import INPUT, OTHERWISE, OUTPUT
from pipec_model.values.types import UNKNOWN


def add_statements(flow: nodes.Flow, pipeline: ir.Pipeline, names: GraphNames) -> None:
    """The flow has the nodes that use definitions, and gets the others among them, in the order first named."""
    assert pipeline.wiring
    uses = {node.id: node for node in flow.nodes}
    ids = (name for name in pipeline.wiring.nodes if name not in (INPUT, OUTPUT))
    flow.nodes = [uses.get(name) or _lower_statement(name, pipeline, names) for name in ids]
    for node in flow.nodes:
        _add_arguments(node.id, node.inputs, pipeline, names)
        if isinstance(made := pipeline.nodes.get(node.id), ir.Use) and made.definition:
            node.uses = made.definition.text
    _add_arguments(OUTPUT, flow.outputs, pipeline, names)


def _lower_statement(name: str, pipeline: ir.Pipeline, names: GraphNames) -> nodes.Node:
    made, wiring, layout = pipeline.nodes[name], pipeline.wiring, pipeline.layout
    assert wiring
    assert layout
    common: dict[str, Any] = {
        "id": name,
        "doc": made.doc,
        "inputs": {
            x: nodes.Port(type=names.type(port.type or UNKNOWN)) for x, port in wiring.nodes[name].inputs.items()
        },
        "parallel": name in wiring.parallel,
        "alternatives": layout.alternatives.get(name, []),
        "module": names.module(pipeline.file),
        "source": names.place(made.name.span, pipeline.file),
    }
    if isinstance(made, ir.For):
        return nodes.ForNode(**common, variable=made.variable.text, body=layout.bodies[name])
    if isinstance(made, ir.Let):
        return nodes.LetNode(**common)
    cases = [
        nodes.Case(
            name=case,
            when=condition.text,
            body=layout.branches.get((name, case), []),
            source=names.place(condition.span, pipeline.file),
        )
        for case, condition in wiring.arguments[name].items()
    ]
    return nodes.SwitchNode(**common, cases=cases, otherwise=layout.branches.get((name, OTHERWISE), []))


def _add_arguments(name: str, ports: Mapping[str, nodes.Port], pipeline: ir.Pipeline, names: GraphNames) -> None:
    assert pipeline.wiring
    for input, argument in pipeline.wiring.arguments.get(name, {}).items():
        if input in ports:
            ports[input].expression, ports[input].source = argument.text, names.place(argument.span, pipeline.file)
