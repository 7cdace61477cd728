"""One pipeline of a graph: its nodes, its frame, its edges and its outputs."""

from collections.abc import Mapping

from pipec_compiler.resolve import DUPLICATE_NAME, name_fault
from pipec_compiler.topology import analyse, cycles
from pipec_compiler.topology.edge_types import TYPE_MISMATCH
from pipec_compiler.topology.races import Access
from pipec_compiler.topology.unconnected import UNCONNECTED_INPUT
from pipec_compiler.typecheck.context import INVALID_DECLARATION
from pipec_compiler.typecheck.headers import RESERVED_OUTPUTS, RESERVED_PARAMETERS
from pipec_compiler.validate.accesses import check_frame_order, state_access
from pipec_compiler.validate.actions import has_default
from pipec_compiler.validate.behaviour import check_behaviour
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.frames import check_named_variables, frame_of, variables_written
from pipec_compiler.validate.layouts import apply_layout
from pipec_compiler.validate.signatures import Signature, signature_of
from pipec_compiler.validate.site import Site
from pipec_compiler.validate.wirings import wiring_of
from pipec_compiler.wiring import Layout, Wiring
from pipec_grammar.diagnostic import Diagnostic, has_errors
from pipec_model.graph import nodes
from pipec_model.graph.nodes import AFTER, INPUT, OUTPUT, VALUE
from pipec_model.values.types import UNKNOWN, Nullable, Record, Type, fits, parts


def check_flow(name: str, flow: nodes.Flow, site: Site, declarations: Declarations) -> Access:
    """Gives the state that the pipeline touches. Those that it calls must have been checked."""
    inputs = declarations.inputs(flow.inputs, site.at("inputs"))
    outputs = declarations.inputs(flow.outputs, site.at("outputs"))
    site.at("inputs").check_keys(inputs, "an input", RESERVED_PARAMETERS)
    site.at("outputs").check_keys(outputs, "an output", (*RESERVED_OUTPUTS, AFTER))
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

    wiring = wiring_of(name, flow, site, inputs, outputs, signatures)
    found: list[Diagnostic] = cycles(wiring)
    layout = analyse(wiring, found.append)
    if layout.never_succeeds:
        declarations.never_succeeding.add(name)
    for diagnostic in found:
        site.report(diagnostic)
    if len(signatures) < len(flow.nodes):
        return touched
    check_frame_order(wiring, signatures, frame, inputs, site.report)
    _check_frame_outputs(flow, outputs, frame, wiring, layout, site.at("outputs"))
    # After a mistake the layout is incomplete, and what the graph spells out may well be right.
    types = [type for each in signatures.values() for type in (*each.inputs.values(), *each.outputs.values()) if type]
    is_typed = not any(UNKNOWN in parts(type) for type in {*types, *inputs.values(), *outputs.values()})
    if is_typed and not has_errors(found) and not wiring.loose_targets:
        apply_layout(layout, wiring, flow, site, signatures)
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
    flow: nodes.Flow, outputs: Mapping[str, Type], frame: Record, wiring: Wiring, layout: Layout, site: Site
) -> None:
    """An output with no edge is read from the frame, where nothing that a loop's body writes is left."""
    connected = {edge.input for edge in layout.edges if edge.target == OUTPUT}
    in_bodies = {name for body in layout.bodies.values() for name in body}
    lasting = {name for node in flow.nodes if node.id not in in_bodies for name in variables_written(node)}
    for name, type in outputs.items():
        if name in connected or wiring.may_be_fed(OUTPUT, name):
            continue
        if name in lasting or name in flow.inputs:
            if not fits(written := frame.fields[name].type, type):
                message = f"the output `{name}` is `{type}`, but the variable of that name is `{written}`"
                site.at(name).refuse(TYPE_MISMATCH, message, "change one of the two types")
        elif not (isinstance(type, Nullable) or has_default(flow.outputs[name])):
            message = f"nothing {'outside a loop ' if name in frame.fields else ''}writes the output `{name}`"
            help = f"name `{name}` as a variable in a node's `outputs`, or add an edge to `output`"
            site.at(name).refuse(UNCONNECTED_INPUT, message, help)
