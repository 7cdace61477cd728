"""The state and the frame variables that each node of a graph touches, for the rule against races."""

from collections import Counter
from collections.abc import Collection, Mapping

from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.loops import check_loops
from pipec_compiler.topology.races import Access, check_frame_races
from pipec_compiler.topology.shape import Shape
from pipec_compiler.validate.declarations import Declarations
from pipec_compiler.validate.frames import variables_written
from pipec_compiler.validate.signatures import Signature
from pipec_compiler.validate.site import Site
from pipec_model.graph import nodes
from pipec_model.graph.nodes import BODY_PORTS, INPUT, state_key
from pipec_model.values.types import Channel, Record


def state_access(signature: Signature, declarations: Declarations) -> Access:
    """A call also touches all that its pipeline does."""
    node = signature.node
    declared = declarations.state[node.module].fields
    sets = node.sets if isinstance(node, nodes.TaskNode) else ()
    access = Access(
        {state_key(node.module, name) for name in _read(signature, "state", declared)},
        {state_key(node.module, name) for name in sets if name in declared},
    )
    if isinstance(node, nodes.CallNode) and node.pipeline in declarations.touched:
        access.include(declarations.touched[node.pipeline])
    signature.site.limits.use_variables(len(access.reads) + len(access.writes), signature.site.span)
    return access


def check_frame_order(
    shape: Shape, signatures: Mapping[str, Signature], frame: Record, inputs: Collection[str], site: Site
) -> None:
    """Only a variable that is read by name or written twice can be raced for, so a built graph has none."""
    times_written = Counter([*inputs, *(name for each in signatures.values() for name in variables_written(each.node))])
    contested = {name for name, times in times_written.items() if times > 1}
    accesses = {name: _frame_access(signature, frame, inputs) for name, signature in signatures.items()}
    contested.update(*(access.reads for access in accesses.values()))
    if not contested:
        return
    for edge in shape.edges:
        if edge.target in accesses and (carried := shape.carried(edge)) and not isinstance(carried, Channel):
            variable = edge.port if edge.source == INPUT else signatures[edge.source].node.outputs.get(edge.port)
            if variable in contested and not shape.ends_pass(edge) and shape.nodes[edge.target].takes(edge.input):
                accesses[edge.target].reads.add(variable)
    for loop, body in shape.bodies.items():
        # These are in each pass's frame from its start, and never in the outer one.
        given = {variable for port, variable in signatures[loop].node.outputs.items() if port in BODY_PORTS}
        accesses[loop].writes -= given
        for name in body:
            accesses[name].needs -= given
    for access in accesses.values():
        access.writes &= contested
    malformed = check_loops(shape, lambda _: None)
    check_frame_races(shape, Guards(shape, malformed), accesses, site.report)


def _frame_access(signature: Signature, frame: Record, inputs: Collection[str]) -> Access:
    node = signature.node
    writes = set(variables_written(node))
    exposed = {name for name in node.expose.keys() - writes if name in frame.fields}
    reads = _read(signature, "vars", frame.fields) | exposed
    signature.site.limits.use_variables(len(reads), signature.site.span)
    named = {name for name in reads if f"vars.{name}" in signature.site.reads} | exposed
    return Access(reads, writes, {name for name in named if name not in inputs})


def _read(signature: Signature, root: str, declared: Collection[str]) -> set[str]:
    names = {name for start, _, name in (each.partition(".") for each in signature.site.reads) if start == root}
    return set(declared) if "*" in names else {name for name in names if name in declared}
