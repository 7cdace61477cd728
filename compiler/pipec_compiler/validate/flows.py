"""One pipeline of a graph: its nodes, its frame, its edges and its outputs."""

from collections.abc import Mapping

from pipec_compiler.resolve import DUPLICATE_NAME, name_fault
from pipec_compiler.topology import analyse, cycles
from pipec_compiler.topology.edge_types import TYPE_MISMATCH
from pipec_compiler.topology.races import Access
from pipec_compiler.topology.shape import Shape
from pipec_compiler.topology.unconnected import UNCONNECTED_INPUT
from pipec_compiler.typecheck.context import INVALID_DECLARATION
from pipec_compiler.typecheck.headers import RESERVED_OUTPUTS, RESERVED_PARAMETERS
from pipec_compiler.validate.accesses import check_frame_order, state_access
from pipec_compiler.validate.behaviour import check_behaviour
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.frames import check_named_variables, frame_of, variables_written
from pipec_compiler.validate.layouts import apply_layout
from pipec_compiler.validate.signatures import Signature, signature_of
from pipec_compiler.validate.site import Site
from pipec_compiler.validate.wirings import wiring_of
from pipec_grammar.diagnostic import has_errors
from pipec_model.graph import nodes
from pipec_model.graph.nodes import AFTER, INPUT, OUTPUT, VALUE
from pipec_model.values.types import UNKNOWN, Nullable, Record, Type, fits, parts


def check_flow(name: str, flow: nodes.Flow, site: Site, declarations: Declarations) -> Access:
    """Gives the state that the pipeline touches. Those that it calls must have been checked."""
    inputs = declarations.inputs(flow.inputs, site.at("inputs"))
    outputs = declarations.inputs(flow.outputs, site.at("outputs"))
    site.at("inputs").check_keys(inputs, "an input", RESERVED_PARAMETERS)
    ordering = [AFTER for edge in nodes.all_edges(flow) if (edge.target, edge.input) == (OUTPUT, AFTER)]
    site.at("outputs").check_keys(outputs, "an output", {*RESERVED_OUTPUTS, *ordering})
    if flow.unnamed and list(outputs) != [VALUE]:
        message = f"`unnamed` needs exactly one output, called `{VALUE}`"
        site.at("unnamed").refuse(INVALID_DECLARATION, message, "rename the output, or remove `unnamed`")
    signatures = _signatures(flow, site, declarations)
    frame = frame_of(inputs, signatures.values(), declarations)
    touched = Access()
    for signature in signatures.values():
        check_behaviour(signature, frame, declarations)
        check_named_variables(signature, frame)
        signature.state = state_access(signature, declarations)
        touched.include(signature.state)

    shape = Shape(wiring_of(name, flow, site, inputs, outputs, signatures))
    found = cycles(shape)
    layout = analyse(shape, found.append)
    if layout.never_succeeds:
        declarations.never_succeeding.add(name)
    for diagnostic in found:
        site.report(diagnostic)
    if len(signatures) < len(flow.nodes):
        return touched
    check_frame_order(shape, signatures, frame, inputs, site)
    _check_frame_outputs(flow, outputs, frame, shape, site.at("outputs"))
    # After a mistake the layout is incomplete, and what the graph spells out may well be right.
    types = [type for each in signatures.values() for type in (*each.inputs.values(), *each.outputs.values()) if type]
    is_typed = not any(UNKNOWN in parts(type) for type in {*types, *inputs.values(), *outputs.values()})
    if is_typed and not has_errors(found) and not shape.wiring.loose_targets:
        apply_layout(layout, shape, flow, site, signatures)
    return touched


def _signatures(flow: nodes.Flow, site: Site, declarations: Declarations) -> dict[str, Signature]:
    found: dict[str, Signature] = {}
    for number, node in enumerate(flow.nodes):
        here = site.at("nodes", number).named(f"node `{node.id}`")
        if node.id in found:
            here.at("id").refuse(DUPLICATE_NAME, "another node has this id", "give the node an id of its own")
        elif fault := name_fault(node.id, "a node", (INPUT, OUTPUT), read=False):
            here.at("id").refuse(DUPLICATE_NAME, *fault)
        else:
            found[node.id] = signature_of(node, here, declarations)
    return found


def _check_frame_outputs(
    flow: nodes.Flow, outputs: Mapping[str, Type], frame: Record, shape: Shape, site: Site
) -> None:
    """An output with no edge is read from the frame, where nothing that a loop's body writes is left."""
    lasting = {name for node in flow.nodes if node.id not in shape.loop_of for name in variables_written(node)}
    for name, type in outputs.items():
        if name in shape.feeds[OUTPUT] or shape.wiring.may_be_fed(OUTPUT, name):
            continue
        if name in lasting or name in flow.inputs:
            if not fits(written := frame.fields[name].type, type):
                message = f"the output `{name}` is `{type}`, but the variable of that name is `{written}`"
                site.at(name).refuse(TYPE_MISMATCH, message, "change one of the two types")
        elif not (isinstance(type, Nullable) or flow.outputs[name].has_default):
            message = f"nothing {'outside a loop ' if name in frame.fields else ''}writes the output `{name}`"
            help = f"name `{name}` as a variable in a node's `outputs`, or add an edge to `output`"
            site.at(name).refuse(UNCONNECTED_INPUT, message, help)
