"""Connecting and disconnecting ports.

A connection is written as its target is: as an argument if that has arguments, and otherwise as an arrow. Out of a
loop, it gives a list if the port takes one, and otherwise it draws its target into the loop.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.nodes import loops_around
from pipec_compiler.edit.arguments import give, inputs_of, is_plain, take_away
from pipec_compiler.edit.blocks import move
from pipec_compiler.edit.draft import Draft
from pipec_compiler.edit.rename import Refused
from pipec_compiler.ir.wiring import Edge, Node
from pipec_compiler.topology.edge_types import fits_as_element
from pipec_grammar import syntax
from pipec_grammar.edits.text import holds
from pipec_grammar.expression import Node as Statement
from pipec_model.graph.nodes import AFTER, CONCURRENCY, ERROR, INDEX, INPUT, ITEM, ITEMS, KEY, OK, OUTPUT
from pipec_model.values.types import BOOL, INT, JSON, UNKNOWN, Channel, ListOf, Type, fits

# With "enter", the target also moves into the source's `for`.
_Form = Literal["arrow", "argument", "enter"]
_HEADER_TYPES: dict[str, Type] = {ITEMS: ListOf(UNKNOWN), KEY: UNKNOWN, CONCURRENCY: INT}


def connect(draft: Draft, source: str, port: str, target: str, input: str) -> None:
    edge = Edge(source, port, target, input, draft.pipeline.span)
    if port not in draft.node(source).source_ports or input not in target_ports(draft, target):
        raise Refused(f"a connection goes from an output to an input, and `{edge.origin} -> {target}.{input}` does not")
    form, binding = _form(draft, edge), draft.binding(target, input)
    if form == "argument":
        give(draft, target, input, reading(draft, source, port, target))
        return
    if binding and not is_plain(binding):
        take_away(draft, target, [binding])
    if form == "enter":
        loop = draft.shape.left(edge)[-1]
        body = draft.bodies_of(loop)[0] if loop == source else draft.block(source)
        move(draft, [target], draft.rewrite.bodies.index(body))
        draft.rewrite.append(body, arrow_text(draft, edge))
    else:
        _add_arrow(draft, edge)


def disconnect(draft: Draft, source: str, port: str, target: str, input: str) -> None:
    edges = [x for x in draft.wiring.edges if (x.source, x.port, x.target, x.input) == (source, port, target, input)]
    if not edges:
        raise Refused(f"`{source}.{port}` is not connected to `{target}.{input}`")
    starts = {edge.span.start for edge in edges if edge.kind == "arrow"}
    draft.drop_arrows(arrow for arrow in draft.entering(target) if arrow.use.span.start in starts)
    if any(edge.kind != "arrow" for edge in edges):
        binding = draft.binding(target, input)
        if not (binding and len(binding.reads) == 1):
            raise Refused(f"the expression for `{target}.{input}` reads more than `{source}`; change the expression")
        take_away(draft, target, [binding])


def fitting(draft: Draft, name: str) -> Iterator[Edge]:
    """Each connection from a node or to it whose types fit, and that would close no cycle."""
    node, earlier, later = draft.node(name), draft.bound_to(name, earlier=True), draft.bound_to(name, earlier=False)
    for other in (draft.node(each) for each in (INPUT, *draft.shape.order, OUTPUT)):
        yield from _fitting_between(draft, node, other, is_backward=other.name in earlier)
        if other is not node:
            yield from _fitting_between(draft, other, node, is_backward=other.name in later)


def _fitting_between(draft: Draft, source: Node, target: Node, is_backward: bool) -> Iterator[Edge]:
    """Only a pass's end may lead back. The cases of an `if` are its blocks, so they take no wires."""
    inputs = [each for each in target_ports(draft, target.name) if not is_backward or target.ends_pass(each)]
    for port in source.source_ports if inputs else ():
        if (source is target and not source.starts_pass(port)) or (source.conditions and port in source.outputs):
            continue
        # Any port can order a node, but one that exists for its value is seldom meant to.
        orders = source.gives(port) is None or source.ordering_port(port) == port
        for input in (each for each in inputs if orders or each != AFTER):
            with suppress(Refused):
                edge = Edge(source.name, port, target.name, input, source.span)
                yield replace(edge, kind="read") if _form(draft, edge) == "argument" else edge


def target_ports(draft: Draft, name: str) -> list[str]:
    return list(dict.fromkeys([*inputs_of(draft, name), *draft.node(name).target_ports]))


def wanted_type(node: Node, input: str) -> Type | None:
    """What an input can take. That of a `let` or a `for` is not bound by what it has now."""
    if node.kind == "let" and input != AFTER:
        return UNKNOWN
    if node.kind == "for":
        return _HEADER_TYPES.get(input)
    return BOOL if input in node.conditions else node.takes(input)


def reading(draft: Draft, source: str, port: str, reader: str) -> str:
    """The expression by which a node reads a port."""
    node, made, pipeline = draft.node(source), draft.pipeline.nodes.get(source), draft.pipeline
    loops = list(loops_around(pipeline.block_of.get(reader), pipeline))
    if source == INPUT:
        is_hidden = port in draft.wiring.nodes or any(each.variable.text == port for each in loops)
        return f"{INPUT}.{port}" if is_hidden else port
    if isinstance(made, ir.For) and port == ITEM:
        return made.variable.text
    if isinstance(made, ir.For) and port == INDEX and loops[:1] == [made]:
        return f"loop.{INDEX}"
    if isinstance(made, ir.For) and made.variable.text == source:
        raise Refused(f"`{source}` means the loop's item; to read the loop's `{port}`, give it a name with `as`")
    return source if _is_only_output(node, port) else f"{source}.{port}"


def arrow_ends(draft: Draft, edge: Edge) -> tuple[str, str]:
    """A port is left out only where the node has no other, so the arrow holds when ports are added elsewhere."""
    source, target, made = draft.node(edge.source), draft.node(edge.target), draft.pipeline.nodes.get(edge.source)
    start = edge.source if _is_only_output(source, edge.port) else edge.origin
    if isinstance(made, ir.For) and edge.port == ITEM and edge.source in draft.holders(edge.target):
        start = made.variable.text
    is_only_input = list(target.inputs) == [edge.input]
    return start, edge.target if is_only_input else f"{edge.target}.{edge.input}"


def arrow_text(draft: Draft, edge: Edge) -> str:
    return "use {} -> {}".format(*arrow_ends(draft, edge))


def _is_only_output(node: Node, port: str) -> bool:
    return node.kind in ("task", "let") and list(node.outputs) == [port]


def _form(draft: Draft, edge: Edge) -> _Form:
    """Raises `Refused` for ports that do not fit."""
    shape, source, target = draft.shape, draft.node(edge.source), draft.node(edge.target)
    value, wanted, left = source.gives(edge.port), wanted_type(target, edge.input), shape.left(edge)
    ends = f"`{edge.target}.{edge.input}`"
    if any((x.port, x.target, x.input) == (edge.port, edge.target, edge.input) for x in shape.leaving[edge.source]):
        raise Refused(f"`{edge.origin}` is already connected to {ends}")
    if edge.source == INPUT and value is None:
        raise Refused("`input` has only the pipeline's parameters to give")
    if edge.target in left and not target.ends_pass(edge.input):
        # A cycle, which the check of the result names.
        return "argument" if wanted and (target.kind == "for" or target.conditions) else "arrow"
    only_reads = wanted is not None and (target.kind in ("let", "for") or bool(target.conditions))
    if wanted is None or (value is None and target.ends_pass(edge.input)):
        return _into_loop(draft, edge) if left else "arrow"
    if value is None:
        raise Refused(f"`{edge.origin}` gives no value, so it can only go to `{edge.target}.{AFTER}`")
    as_list = value
    for _ in left:
        as_list = ListOf(as_list)
    is_of_one_pass = source.starts_pass(edge.port) or edge.port == ERROR or isinstance(value, Channel)
    fits_whole = _fits(value, wanted) or (value == JSON and target.kind == "for")
    if left and not is_of_one_pass and not target.ends_pass(edge.input) and _fits(as_list, wanted):
        is_drawn_in = fits_whole and not only_reads and edge.target != OUTPUT and wanted != JSON
        return _into_loop(draft, edge) if is_drawn_in else "argument"
    if not (fits_whole or (fits_as_element(value, wanted) and not only_reads)):
        raise Refused(f"`{edge.origin}` gives `{value}`, but {ends} takes {_shown(wanted)}")
    if only_reads:
        if left and not (is_of_one_pass and draft.node(left[-1]).is_declared_loop):
            raise Refused(f"`{edge.origin}` has a value only inside `{left[0]}`; move `{edge.target}` there first")
        return "argument"
    if left:
        return _into_loop(draft, edge)
    return "argument" if _takes_arguments(draft, edge) else "arrow"


def _fits(value: Type, wanted: Type) -> bool:
    return not (isinstance(value, Channel) and wanted == UNKNOWN) and fits(value, wanted)


def _shown(wanted: Type) -> str:
    return "a list" if wanted == ListOf(UNKNOWN) else "no channel" if wanted == UNKNOWN else f"`{wanted}`"


def _into_loop(draft: Draft, edge: Edge) -> _Form:
    left = draft.shape.left(edge)
    is_beside = draft.block(edge.target) in draft.block(left[0]).around()
    if edge.target == OUTPUT or draft.node(edge.target).ends_pass(edge.input) or not is_beside:
        raise Refused(f"`{edge.origin}` belongs to one pass of `{left[0]}`, and `{edge.target}` cannot move in there")
    return "arrow" if all(draft.node(loop).is_declared_loop for loop in left) else "enter"


def _takes_arguments(draft: Draft, edge: Edge) -> bool:
    """Only arrows merge at a port, and only they hold a node in the body of a declared loop."""
    shape, target, binding = draft.shape, draft.node(edge.target), draft.binding(edge.target, edge.input)
    scope = shape.source_scope(edge)
    if target.ends_pass(edge.input) or (scope and draft.node(scope).is_declared_loop):
        return False
    if edge.input in shape.feeds[edge.target] or (binding and is_plain(binding)) or not edge.origin.isascii():
        return False
    if draft.node(edge.source).kind == "for" and edge.port not in (ITEM, OK):
        return False
    if target.has_arguments or (edge.target == OUTPUT and draft.own[OUTPUT]):
        return True
    return not draft.wiring.has_only_arrows and not draft.entering(edge.target)


def _add_arrow(draft: Draft, edge: Edge) -> None:
    """In its target's block, and outside any `parallel`, which would take in both ends."""
    rewrite, block, text = draft.rewrite, draft.block(edge.target), arrow_text(draft, edge)
    spare = [line for name in {edge.target, edge.source} if (line := _spare_line(draft, name, edge))]
    near = draft.within(block, [*draft.mentions(edge.target), *draft.mentions(edge.source)])
    if own := next((each for each in spare if each in draft.own[edge.target]), None):
        rewrite.replace(own, text)
    elif edge.target == OUTPUT or not near or isinstance(near[-1], syntax.Return):
        rewrite.append(block, text)
    else:
        # After all that enter the same port, since a gather goes by the order of its arrows.
        entering = draft.within(block, (each.use for each in draft.entering(edge.target)))
        rewrite.insert_after((entering or near)[-1], text)
    for line in spare:
        if line is not own and holds(line.span, block.extent(line)):
            rewrite.remove(line)


def _spare_line(draft: Draft, name: str, edge: Edge) -> Statement | None:
    """The line `use A` that says nothing more once the arrow is there."""
    if name in draft.pipeline.nodes or len(draft.own[name]) != 1 or name in (INPUT, OUTPUT):
        return None
    (line,), block = draft.own[name], draft.block(edge.target)
    is_alone = all(draft.rewrite.body_of(each.use).block is block for each in draft.entering(name))
    return line if draft.rewrite.body_of(line) is block and is_alone else None
