"""Required parameters and outputs that nothing feeds."""

from pipec_compiler.ir.wiring import Port
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import Code, Diagnostic, Label, Report
from pipec_model.graph.nodes import AFTER, OUTPUT
from pipec_model.values.types import UNKNOWN, Channel, Nullable

UNCONNECTED_INPUT = Code("T0009", "graph.unconnected_input")


def check_unconnected(shape: Shape, report: Report) -> None:
    for name, node in shape.nodes.items():
        for input, port in node.inputs.items():
            if not shape.is_given(name, input) and _is_required(port):
                report(_unconnected(shape, name, port))
                shape.wiring.unconnected.append((name, input))
    shape.wiring.loose_targets.update(shape.wiring.unconnected)


def _is_required(port: Port) -> bool:
    return not (port.has_default or isinstance(port.type, Nullable) or port.type == UNKNOWN)


def _unconnected(shape: Shape, name: str, port: Port) -> Diagnostic:
    wiring = shape.wiring
    help = f"connect a value of type `{port.type}` to `{name}.{port.name}`"
    has_arguments = shape.nodes[name].has_arguments
    if has_arguments:
        help = f"pass a value of type `{port.type}`, as in `{name}({port.name} = …)`"
    if name == OUTPUT and not wiring.has_only_arrows:
        help = f"give a value of type `{port.type}` with `return`, or connect one to `output.{port.name}`"
    if name != OUTPUT and not isinstance(port.type, Channel):
        help += ", or give it a default"
    if ordering := shape.feeds[name].get(AFTER):
        help += f"; the connection from `{ordering[0].source}` brings no value, and only orders"
    if name == OUTPUT:
        message = f"nothing is connected to the output `{port.name}` of `{wiring.name}`"
        return UNCONNECTED_INPUT.at(port.span, message, help=help)
    return UNCONNECTED_INPUT.at(
        wiring.mentions.get(name, port.span),
        f"`{name}` needs `{port.name}`, but "
        + ("is given no such argument" if has_arguments else f"nothing in `{wiring.name}` is connected to it"),
        help=help,
        related=[Label(port.span, "declared here")] if name in wiring.mentions else [],
    )
