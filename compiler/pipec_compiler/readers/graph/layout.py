"""What a graph may spell out or leave to the analysis: order, bodies, units, alternatives and gathers."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION
from pipec_compiler.ir.wiring import Layout
from pipec_compiler.readers.graph.origins import Origin
from pipec_compiler.topology.references import UNKNOWN_NODE
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import listed
from pipec_model.graph import nodes
from pipec_model.graph.decode_errors import MALFORMED
from pipec_model.graph.nodes import AFTER, END, OK, OTHERWISE, OUTPUT
from pipec_model.values.types import UNKNOWN, resolve_type

_LEAVE_OUT = "correct it, or leave it out to have it worked out"


def apply_layout(flow: nodes.Flow, pipeline: ir.Pipeline, here: Origin) -> None:
    """Check what is spelled out and fill in the rest. Each edge ends up in `edges`, once."""
    layout, members = pipeline.layout, pipeline.nodes
    assert layout
    assert pipeline.wiring
    flow.edges = [edge.in_graph() for edge in layout.edges]
    if flow.order is None:
        flow.order = layout.order
    elif _are_nodes(flow.order, "order", here, members):
        _check_order(flow.order, Shape(pipeline.wiring), here.at("order"))
    if flow.units is None:
        flow.units = layout.units
    elif _are_nodes((name for unit in flow.units for name in unit), "units", here, members):
        _compare("units", sorted(map(sorted, flow.units)) == sorted(map(sorted, layout.units)), layout.units, here)
    _apply_gathers(OUTPUT, flow.outputs, layout, here.at("outputs"))
    for number, node in enumerate(flow.nodes):
        _apply_to_node(node, pipeline.members.get(node.id), layout, members, here.at("nodes", number))
    _name_undeclared_results(flow, pipeline)


def _name_undeclared_results(flow: nodes.Flow, pipeline: ir.Pipeline) -> None:
    """The runtime takes the ports of a node with no `result` from the keys of its `outputs`."""
    # With `as`, an edge from `ok` brings all the ports as a record.
    carried = {
        (edge.source, edge.port) for edge in flow.edges if edge.alias or (edge.port != OK and edge.input != AFTER)
    }
    for node in flow.nodes:
        task = pipeline.members.get(node.id)
        if isinstance(node, nodes.TaskNode) and isinstance(task, ir.Task) and node.result is None:
            for port in task.outputs:
                if task.has_open_result or (node.id, port) in carried or (node.id, OK) in carried:
                    node.outputs.setdefault(port, f"{node.id}.{port}")


def _apply_to_node(
    node: nodes.Node, definition: ir.Definition | None, layout: Layout, members: Container[str], here: Origin
) -> None:
    name = node.id
    node.next = None
    _apply_gathers(name, node.inputs, layout, here.at("inputs"))
    _apply_alternatives(node, layout.alternatives.get(name, []), here, members)
    if isinstance(node, nodes.SwitchNode):
        for case in node.cases:
            case.body = _as_listed(case.body, layout.branches.get((name, case.name), []))
        node.otherwise = _as_listed(node.otherwise, layout.branches.get((name, OTHERWISE), []))
    elif isinstance(node, nodes.ForNode):
        node.body = _as_listed(node.body or [], layout.bodies[name])
    if isinstance(node, nodes.LoopNode) and isinstance(definition, ir.Loop):
        _apply_end(node, definition, here.at("end"))
        _apply_gathers(name, {END: node.end} if node.end else {}, layout, here)
        if node.body is None:
            node.body = layout.bodies[name]
        elif _are_nodes(node.body, "body", here, members):
            _compare("body", sorted(node.body) == sorted(layout.bodies[name]), layout.bodies[name], here)


def _as_listed(written: list[str], found: list[str]) -> list[str]:
    """A block's list may leave out the nodes of its branches, and may have those of its declared loops."""
    return written if sorted(written) == sorted(found) else found


def _apply_end(node: nodes.LoopNode, loop: ir.Loop, here: Origin) -> None:
    """The kind of loop implies its `end`, but for a `map`."""
    context = here.all.context
    if node.end is None and loop.end:
        node.end = nodes.Port(type=next(iter(node.inputs.values())).type if loop.kind == "while" else str(loop.end))
    elif node.end and loop.kind != "map":
        written = resolve_type(here.at("type").type(node.end.type), context.types, context.report)
        if written not in (UNKNOWN, loop.end):
            message = f"a pass of this loop gives back {f'`{loop.end}`' if loop.end else 'nothing'}, not `{written}`"
            here.refuse(INVALID_DECLARATION, message, "remove `end`")


def _are_nodes(names: Iterable[str], field: str, here: Origin, members: Container[str]) -> bool:
    unknown = [name for name in dict.fromkeys(names) if name not in members]
    if unknown:
        here.at(field).refuse(UNKNOWN_NODE, f"`{field}` names what is no node: {listed(unknown)}", _LEAVE_OUT)
    return not unknown


def _compare(field: str, agrees: bool, found: list[str] | list[list[str]], here: Origin) -> None:
    if not agrees:
        gives = listed(each if isinstance(each, str) else ", ".join(each) for each in found) or "none"
        here.at(field).refuse(MALFORMED, f"`{field}` disagrees with the edges, which give {gives}", _LEAVE_OUT)


def _check_order(order: list[str], shape: Shape, here: Origin) -> None:
    """Any order will do in which no node comes before one that it waits for."""
    times = Counter(order)
    if wrong := [name for name in shape.members if times[name] != 1]:
        here.refuse(MALFORMED, f"`order` must list each node once, and does not so list {listed(wrong)}", _LEAVE_OUT)
        return
    place = {name: number for number, name in enumerate(order)}
    for first, second, _ in shape.waits():
        if place[first] > place[second]:
            here.refuse(MALFORMED, f"`order` puts `{second}` before `{first}`, which it waits for", _LEAVE_OUT)
            return


def _apply_gathers(owner: str, ports: Mapping[str, nodes.Port], layout: Layout, here: Origin) -> None:
    for name, port in ports.items():
        gathers = (owner, name) in layout.gathers
        if port.gather and not gathers:
            message = f"`{name}` is marked `gather`, but no edge brings it single elements"
            here.at(name, "gather").refuse(MALFORMED, message, _LEAVE_OUT)
        port.gather = gathers


def _apply_alternatives(node: nodes.Node, found: list[list[str]], here: Origin, members: Container[str]) -> None:
    written = node.alternatives
    if written is None:
        node.alternatives = found
    elif written != found:
        sources = (origin.rpartition(".")[0] or origin for group in written for origin in group)
        if _are_nodes(sources, "alternatives", here, members):
            _compare("alternatives", _stand_ins(written) == _stand_ins(found), found, here)


def _stand_ins(groups: list[list[str]]) -> dict[str, set[str]]:
    """The same pairs can be grouped in several ways, so they are compared source by source."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for group in groups:
        for origin in group:
            found[origin].update(group)
    return found
