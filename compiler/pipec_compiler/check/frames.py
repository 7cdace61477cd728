"""The frame of a graph's pipeline: the types of its variables, and the order in which nodes touch them."""

from collections import Counter
from collections.abc import Iterator, Mapping

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.contracts import BROKEN_CONTRACT
from pipec_compiler.check.results import as_record
from pipec_compiler.ir.members import wiring_node
from pipec_compiler.topology.edge_types import TYPE_MISMATCH
from pipec_compiler.topology.guards import Guards
from pipec_compiler.topology.loops import check_loops
from pipec_compiler.topology.races import Access, check_frame_races
from pipec_compiler.topology.shape import Shape
from pipec_compiler.topology.unconnected import UNCONNECTED_INPUT
from pipec_model.graph.nodes import BODY_PORTS, INPUT, OUTPUT
from pipec_model.traversal import reach
from pipec_model.values.cel.check import check_expression
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import JSON, UNKNOWN, Channel, Field, Nullable, Record, Type, fits


def type_frame(pipeline: ir.Pipeline, frame: Record, context: Context) -> None:
    """Give each variable the type of what writes it. The nodes' headers must have been checked."""
    frame.fields |= {name: Field(port.type) for name, port in pipeline.parameters.items()}
    members = [(node, node.frame) for node in pipeline.members.values() if node.frame]
    for node, access in members:
        for variable, type in _written_by_ports(node, access, context):
            _write(frame, variable, type, set())
    # These may read each other. Until its own turn comes, one is read as `Json`.
    undecided = {name for _, access in members for name in access.writes} - frame.fields.keys()
    frame.fields |= dict.fromkeys(sorted(undecided), Field(JSON))
    for node, access in members:
        for name, value in access.computed:
            names = {x: each.type for x, each in context.constants[node.module].items()} | _after_result(
                node, context
            ).names
            type = UNKNOWN if isinstance(value, ir.Data) else check_expression(value, names, None, lambda _: None).type
            _write(frame, name.text, type, undecided)
        for name, alias in access.exposed:
            _write(frame, alias, frame.fields.get(name.text, Field(UNKNOWN)).type, undecided)
    for node, access in members:
        _check_named(node, access, context)


def check_frame(pipeline: ir.Pipeline, frame: Record, shape: Shape, context: Context) -> None:
    accesses = {name: ir.FrameAccess(frame) for name in pipeline.nodes}
    accesses |= {name: node.frame for name, node in pipeline.members.items() if node.frame}
    _check_order(pipeline, frame, accesses, shape, context)
    # An output with no edge is read from the frame, where nothing that a loop's body writes is left.
    lasting = {variable for name, each in accesses.items() if name not in shape.loop_of for variable in each.writes}
    for name, port in pipeline.outputs.items():
        if shape.is_given(OUTPUT, name):
            continue
        if name in lasting or name in pipeline.parameters:
            if not fits(written := frame.fields[name].type, port.type):
                message = f"the output `{name}` is `{port.type}`, but the variable of that name is `{written}`"
                context.report(TYPE_MISMATCH.at(port.span, message, help="change one of the two types"))
        elif not (isinstance(port.type, Nullable) or port.has_default):
            message = f"nothing {'outside a loop ' if name in frame.fields else ''}writes the output `{name}`"
            help = f"add an edge to `output`, or name `{name}` as a variable in a node's `outputs`"
            context.report(UNCONNECTED_INPUT.at(port.span, message, help=help))


def _written_by_ports(node: ir.Definition, access: ir.FrameAccess, context: Context) -> Iterator[tuple[str, Type]]:
    ports = wiring_node(node.name, node, node.file) if access.outputs else None
    for port, variable in access.outputs:
        assert ports
        type = ports.gives(port.text)
        if type is None and isinstance(node, ir.Switch) and node.sound and not node.parameters:
            message = "a switch's ports carry its first input, and this one has none"
            context.invalid(port.span, message, "add an input, or remove `outputs`")
        elif type is None and node.sound:
            message = f"`outputs` names `{port.text}`, which it does not give"
            context.unknown(BROKEN_CONTRACT, port, message, [name for name in ports.outputs if ports.gives(name)])
        yield variable, type or UNKNOWN


def _after_result(node: ir.Definition, context: Context) -> Scope:
    scope, is_open = Scope(node, context), isinstance(node, ir.Task) and node.has_open_result
    scope.names["output"] = JSON if is_open else as_record({name: port.type for name, port in node.outputs.items()})
    return scope


def _check_named(node: ir.Definition, access: ir.FrameAccess, context: Context) -> None:
    for name, value in access.computed:
        if isinstance(node, ir.Task):
            _after_result(node, context).check(value)
        else:
            context.invalid(name.span, f"it has no result to compute `{name.text}.$` from", "remove this output")
    for field, names in (("consume", access.consumed), ("expose", [name for name, _ in access.exposed])):
        for name in (name for name in names if name.text not in access.variables.fields):
            message = f"`{field}` names the variable `{name.text}`, which nothing writes"
            context.unknown(UNKNOWN_NAME, name, message, access.variables.fields)


def _write(frame: Record, variable: str, type: Type, undecided: set[str]) -> None:
    """A variable with several writers has a type that takes them all."""
    if variable in undecided:
        undecided.remove(variable)
    elif variable in frame.fields:
        both = frame.fields[variable].type, type
        type = JSON if JSON in both else next((wide for wide in both if all(fits(each, wide) for each in both)), JSON)
    frame.fields[variable] = Field(type)


def _check_order(
    pipeline: ir.Pipeline, frame: Record, written: Mapping[str, ir.FrameAccess], shape: Shape, context: Context
) -> None:
    """Only a variable that is read by name or written twice can be raced for, so a built graph has none."""
    times_written = Counter([*pipeline.parameters, *(name for each in written.values() for name in each.writes)])
    contested = {name for name, times in times_written.items() if times > 1}
    accesses = {}
    for name, each in written.items():
        exposed = {variable.text for variable, _ in each.exposed}.difference(each.writes)
        named = {variable for variable in each.reads | exposed if variable in frame.fields}
        reads = set(frame.fields) if "*" in each.reads else named
        context.limits.use_variables(len(reads), shape.mention(name))
        accesses[name] = Access(reads, set(each.writes), named - pipeline.parameters.keys())
        contested |= reads
    if not contested:
        return
    variable_of = {(name, port.text): variable for name, each in written.items() for port, variable in each.outputs}
    for edge in shape.edges:
        if edge.target in accesses and (carried := shape.carried(edge)) and not isinstance(carried, Channel):
            variable = edge.port if edge.source == INPUT else variable_of.get((edge.source, edge.port))
            is_taken = shape.nodes[edge.target].takes(edge.input) and edge.kind != "read"
            if variable in contested and not shape.ends_pass(edge) and is_taken:
                accesses[edge.target].reads.add(variable)
    for loop, body in shape.bodies.items():
        # These are in each pass's frame from its start, and never in the outer one.
        given = {variable for port, variable in written[loop].outputs if port.text in BODY_PORTS}
        accesses[loop].writes -= given
        for name in reach(body, lambda inner: shape.bodies.get(inner, ())) if given else ():
            accesses[name].needs -= given
    for access in accesses.values():
        access.writes &= contested
    check_frame_races(shape, Guards(shape, check_loops(shape, lambda _: None)), accesses, context.report)
