"""A graph's nodes as statements, in the blocks that their loops and switches list."""

from collections.abc import Iterator, Mapping

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION
from pipec_compiler.check.headers import RESERVED_OUTPUTS
from pipec_compiler.check.names import Namespace
from pipec_compiler.check.nodes import RESERVED_NODES
from pipec_compiler.readers.graph.origins import Origin
from pipec_compiler.topology.references import UNKNOWN_NODE
from pipec_grammar.errors import MAX_DEPTH
from pipec_grammar.expression import Name
from pipec_model.graph import nodes
from pipec_model.graph.decode_errors import MALFORMED
from pipec_model.graph.nodes import CONCURRENCY, ITEM, ITEMS, KEY, OTHERWISE, VALUE


def read_statement(node: nodes.Node, id: Name, here: Origin, fed: set[str]) -> ir.Node:
    """`fed` are the nodes that an edge with `as` enters. Anything but a `Use` needs no definition."""
    made: ir.Node
    has_branches = isinstance(node, nodes.SwitchNode) and bool(node.otherwise or any(x.body for x in node.cases))
    if isinstance(node, nodes.LetNode):
        made = ir.Let(span=id.span, name=id)
        _read_types(made, node, [VALUE], here)
    elif isinstance(node, nodes.ForNode):
        made = ir.For(span=id.span, name=id, variable=here.at("variable").name(node.variable))
        Namespace("a loop's variable", here.all.context.report, RESERVED_NODES, read=True).declare(made.variable)
        made.blocks = [ir.Block(made, ITEM)]
        _read_types(made, node, [ITEMS, KEY, CONCURRENCY], here)
        if KEY in node.inputs and node.inputs[KEY].expression is None:
            here.at("inputs", KEY).refuse(INVALID_DECLARATION, "a key is worked out for each item", "give it `value.$`")
        if node.body is None:
            here.refuse(INVALID_DECLARATION, "a `for` must list the nodes of its passes", "add `body`")
        if node.end or node.first:
            here.refuse(
                INVALID_DECLARATION, "a `for` has neither `end` nor `first`", "read a node of its body with `as`"
            )
    elif isinstance(node, nodes.SwitchNode) and node.cases and not node.inputs and (node.id in fed or has_branches):
        made = ir.If(span=id.span, name=id)
        cases = Namespace("a case", here.all.context.report, RESERVED_OUTPUTS)
        for number, case in enumerate(node.cases):
            if cases.declare(name := here.at("cases", number, "name").name(case.name)):
                made.bindings.append(ir.Binding(name, here.at("cases", number).expression(case, "when", wired=True)))
    else:
        made = ir.Use(span=id.span, name=id, definition=None if node.uses is None else here.at("uses").name(node.uses))
    if isinstance(node, nodes.SwitchNode) and (has_branches or isinstance(made, ir.If)):
        made.blocks = [ir.Block(made, port) for port in (*(case.name for case in node.cases), OTHERWISE)]
    if not isinstance(made, ir.Use) and (node.outputs or node.consume or node.expose):
        help = "remove `outputs`, `consume` and `expose`: an edge carries its value"
        here.refuse(INVALID_DECLARATION, "a node of this kind does not touch the frame", help)
    made.bindings += read_bindings(node.inputs, here.at("inputs"))
    made.is_parallel, made.doc = node.parallel, node.doc
    return made


def read_bindings(ports: Mapping[str, nodes.Port], here: Origin) -> list[ir.Binding]:
    """By name, since the order of ports means nothing."""
    return [
        ir.Binding(here.at(name).name(name), here.at(name).expression(ports[name], "expression", "value.$", wired=True))
        for name in sorted(name for name, port in ports.items() if port.expression is not None)
    ]


def nest(flow: nodes.Flow, made: Mapping[str, ir.Node], here: Origin) -> list[ir.Statement]:
    """The statements that are in no block. The others go into theirs."""
    loops: dict[str, str] = {}
    blocks: dict[str, ir.Block] = {}
    for owner, port, member, origin in _listed(flow, made, here):
        taken = loops if port is None else blocks
        if member not in made or member in taken:
            # A declared loop's `body` is compared with its edges later.
            if port is not None or isinstance(made[owner], ir.For):
                problem = "is listed twice" if member in made else "is no node"
                origin.refuse(MALFORMED if member in made else UNKNOWN_NODE, f"`{member}` {problem}", "remove it here")
        elif port is None:
            loops[member] = owner
        else:
            blocks[member] = next(each for each in made[owner].blocks if each.port == port)
    top: list[ir.Statement] = []
    for name, node in made.items():
        around = list(_around(name, made, loops, blocks)) if loops or blocks else []
        if len(around) > MAX_DEPTH:
            message = f"`{name}` is inside itself, or in more than {MAX_DEPTH} loops and branches"
            here.all.context.report(MALFORMED.at(node.span, message, help="correct the `body` lists around it"))
            around = []
        block = next(filter(None, around), None)
        (block.body if block else top).append(node)
    return top


def _listed(
    flow: nodes.Flow, made: Mapping[str, ir.Node], here: Origin
) -> Iterator[tuple[str, str | None, str, Origin]]:
    """Each entry of a `body` or `otherwise`: its owner, its case if it has one, the member, and its place."""
    for number, node in enumerate(flow.nodes):
        lists: list[tuple[str | None, list[str], tuple[str | int, ...]]] = []
        if isinstance(node, nodes.LoopNode):
            lists = [(None, node.body or [], ("body",))]
        elif isinstance(node, nodes.SwitchNode):
            lists = [(case.name, case.body, ("cases", index, "body")) for index, case in enumerate(node.cases)]
            lists.append((OTHERWISE, node.otherwise, (OTHERWISE,)))
        is_read = node.id in made and (isinstance(node, nodes.LoopNode) or made[node.id].blocks)
        for port, members, path in lists if is_read else ():
            yield from ((node.id, port, x, here.at("nodes", number, *path, index)) for index, x in enumerate(members))


def _around(
    name: str, made: Mapping[str, ir.Node], loops: Mapping[str, str], blocks: Mapping[str, ir.Block]
) -> Iterator[ir.Block | None]:
    """The blocks around a node, from the inside out, with None for a declared loop. A ring of them is cut short."""
    for _ in range(MAX_DEPTH + 1):
        if name in blocks:
            yield blocks[name]
            name = blocks[name].owner.name.text
        elif name in loops:
            name = loops[name]
            yield made[name].blocks[0] if isinstance(made[name], ir.For) else None
        else:
            return


def _read_types(made: ir.Node, node: nodes.Node, inputs: list[str], here: Origin) -> None:
    """The first of `inputs` is required."""
    if inputs[0] not in node.inputs:
        here.at("inputs").refuse(INVALID_DECLARATION, f"it needs the input `{inputs[0]}`", "add it, with its `type`")
        made.types[inputs[0]] = here.type("Json?")
    for name, port in node.inputs.items():
        if name not in inputs:
            here.at("inputs", name).unknown(INVALID_DECLARATION, f"it cannot have the input `{name}`", name, inputs)
            continue
        if port.has_default:
            here.at("inputs", name).refuse(INVALID_DECLARATION, f"`{name}` cannot have a default", "write `value.$`")
        made.types[name] = here.at("inputs", name, "type").type(port.type)
