"""Hands a file's pipelines to port inference and the topology rules."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pipec_compiler import ir, wiring
from pipec_compiler.connect import connect
from pipec_compiler.members import boundary, uses, wiring_node
from pipec_compiler.resolve import kind_of
from pipec_compiler.topology import analyse
from pipec_compiler.topology.cycles import find_cycles
from pipec_compiler.topology.fans import check_fans
from pipec_compiler.topology.shape import Shape
from pipec_compiler.typecheck.context import Context
from pipec_compiler.typecheck.incremental import Memory
from pipec_grammar import syntax
from pipec_grammar.expression import Name


def find_members(pipeline: ir.Pipeline, context: Context) -> None:
    for use in uses(pipeline.connections):
        for end in filter(None, (use.source, use.target)):
            node = context.module.names.get(end.node.text)
            if isinstance(node, ir.Node):
                pipeline.members[end.node.text] = node


def wire(
    pipelines: Sequence[tuple[syntax.Pipeline, ir.Pipeline]],
    runners: Sequence[ir.Ported],
    names: Mapping[str, Name],
    context: Context,
    memory: Memory,
) -> None:
    """`runners` come callees first, and `names` tells where the file declares or imports each name."""
    nodes: dict[str, wiring.Node] = {}
    other_names: dict[str, str] = {}
    earlier, memory.nodes = memory.nodes, {}
    for name, named in context.module.names.items():
        if named is None or name in context.doubtful:
            nodes[name] = wiring.Node(name=name, kind="unknown", span=names[name].span)
        elif isinstance(named, ir.Node):
            node = earlier.get((name, named)) or wiring_node(name, named, context.module.file)
            nodes[name] = memory.nodes[name, named] = node
        else:
            other_names[name] = kind_of(named)
    written = {pipeline: tree for tree, pipeline in pipelines}
    shapes: dict[ir.Pipeline, Shape] = {}
    for each in dict.fromkeys([*runners, *written]):
        if isinstance(each, ir.Pipeline):
            each.wiring = connect(written[each], *boundary(each), nodes, other_names, context.report)
            shapes[each] = Shape(each.wiring)
            each.layout = analyse(shapes[each], context.report)
            each.never_succeeds = each.layout.never_succeeds
        elif isinstance(each, ir.Task) and isinstance(each.action, ir.Call) and each.action.callee.never_succeeds:
            each.never_succeeds = True
            if each.name in nodes:
                nodes[each.name] = replace(nodes[each.name], never_succeeds=True)
    together = [shapes[each] for each in written]
    context.module.diagnostics += find_cycles(together)
    check_fans(together, context.report)
