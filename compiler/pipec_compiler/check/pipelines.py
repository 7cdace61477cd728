"""Hands a module's pipelines to port inference and the topology rules."""

from collections.abc import Sequence

from pipec_compiler import ir
from pipec_compiler.check.calls import include_callees
from pipec_compiler.check.connections import connect
from pipec_compiler.check.context import Context
from pipec_compiler.check.frames import check_frame
from pipec_compiler.check.incremental import Memory
from pipec_compiler.ir.members import wiring_node
from pipec_compiler.topology import analyse, cycles
from pipec_compiler.topology.cycles import find_cycles
from pipec_compiler.topology.fans import check_fans
from pipec_compiler.topology.shape import Shape


def check_pipelines(runners: Sequence[ir.Ported], context: Context, memory: Memory) -> None:
    """`runners` come callees first."""
    module = context.module
    pipelines = [each for each in module.declared if isinstance(each, ir.Pipeline)]
    earlier, memory.nodes = memory.nodes, {}
    shapes: dict[ir.Pipeline, Shape] = {}
    for each in dict.fromkeys([*runners, *pipelines]):
        include_callees(each, context)
        if isinstance(each, ir.Task) and isinstance(each.action, ir.Call):
            each.never_succeeds = each.action.callee.never_succeeds
        elif isinstance(each, ir.Pipeline):
            for use in each.members.items():
                memory.nodes[use] = memory.nodes.get(use) or earlier.get(use) or wiring_node(*use, module.file)
            each.wiring = connect(each, {use[0]: memory.nodes[use] for use in each.members.items()}, context)
            shapes[each] = Shape(each.wiring)
            _analyse(each, shapes[each], context)
    # These two are about how a file is written, and a source's pipelines share its tasks.
    if not context.is_graph:
        together = [shapes[each] for each in pipelines]
        module.diagnostics += find_cycles(together)
        check_fans(together, context.report)


def _analyse(pipeline: ir.Pipeline, shape: Shape, context: Context) -> None:
    errors = context.limits.errors
    # A source's cycle stops only the pipeline that is built. A graph is built already.
    for cycle in cycles(shape) if context.is_graph else ():
        context.report(cycle)
    pipeline.layout = analyse(shape, context.report)
    pipeline.never_succeeds = pipeline.layout.never_succeeds
    is_known = all(node.kind != "unknown" for node in shape.nodes.values())
    pipeline.is_well_wired = is_known and errors == context.limits.errors and not shape.wiring.loose_targets
    if pipeline.frame and is_known:
        check_frame(pipeline, pipeline.frame.variables, shape, context)
