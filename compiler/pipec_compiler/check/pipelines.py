"""Hands a module's pipelines to port inference and the topology rules."""

from collections.abc import Sequence

from pipec_compiler import ir
from pipec_compiler.check.calls import include_callees
from pipec_compiler.check.connections import connect
from pipec_compiler.check.context import Context
from pipec_compiler.check.frames import check_frame
from pipec_compiler.check.incremental import CheckedDefinitions
from pipec_compiler.check.kept_wiring import KeptWiring, Wired
from pipec_compiler.check.unreachable_cases import check_order
from pipec_compiler.check.urls import check_given
from pipec_compiler.ir.members import wiring_node
from pipec_compiler.topology import analyse, cycles
from pipec_compiler.topology.cycles import find_cycles
from pipec_compiler.topology.fans import check_fans
from pipec_compiler.topology.shape import Shape
from pipec_compiler.topology.unused import check_answers, check_cleanups


def check_pipelines(runners: Sequence[ir.WithPorts], context: Context, checked_before: CheckedDefinitions) -> None:
    """`runners` come callees first."""
    module = context.module
    pipelines = [each for each in module.declared if isinstance(each, ir.Pipeline)]
    earlier, checked_before.nodes = checked_before.nodes, {}
    arrows, checked_before.arrows = checked_before.arrows, {}
    keeping = KeptWiring(checked_before.wired, context)
    checked_before.wired = keeping.kept
    shapes: dict[ir.Pipeline, Shape] = {}
    for each in dict.fromkeys([*runners, *pipelines]):
        include_callees(each, context)
        if isinstance(each, ir.Task) and isinstance(each.action, ir.Call):
            each.never_succeeds = each.action.callee.never_succeeds
        elif isinstance(each, ir.Pipeline):
            members, reported = {}, len(module.diagnostics)
            for use in each.members.items():
                node = checked_before.nodes.get(use) or earlier.get(use) or wiring_node(*use, module.file)
                members[use[0]] = checked_before.nodes[use] = node
            questions = {name for name, member in each.members.items() if _gives_answer(member)}
            if (shape := keeping.restore(each, members, questions)) is None:
                each.wiring = connect(each, members, context, arrows, checked_before.arrows)
                _analyse(each, shape := Shape(each.wiring), questions, context)
            shapes[each] = shape
            if len(module.diagnostics) == reported:
                keeping.keep(Wired(each, members, questions, shape))
    # These two are about how a file is written, and a source's pipelines share its tasks.
    if not context.is_graph:
        together = [shapes[each] for each in pipelines]
        module.diagnostics += find_cycles(together)
        check_fans(together, context.report)


def _check_purposes(pipeline: ir.Pipeline, shape: Shape, context: Context) -> None:
    """What is valid, and yet has no effect or not the intended one."""
    check_cleanups(shape, context.report)
    for name, use in pipeline.nodes.items():
        for each in (each for each in use.bindings if isinstance(use, ir.Use) and not each.reads):
            check_given(each.value, shape.nodes[name].takes(each.input.text) if each.input else None, (), context)
    for made in (each for each in pipeline.nodes.values() if isinstance(each, ir.If)):
        conditions = {each.input.text: each.value for each in made.bindings if each.input}
        branches = [(condition.span, condition) for condition in conditions.values()]
        rest = [(block.body[0].span, None) for block in made.blocks if block.body and block.port not in conditions]
        check_order([*branches, *rest], "branch", context.report)


def _gives_answer(node: ir.Definition) -> bool:
    """Whether it asks for a value that only its outputs pass on."""
    if not (isinstance(node, ir.Task) and isinstance(node.action, ir.Ask)):
        return False
    return bool(node.outputs or node.action.choices) and not (node.sets or (node.frame and node.frame.writes))


def _analyse(pipeline: ir.Pipeline, shape: Shape, questions: set[str], context: Context) -> None:
    errors = context.limits.errors
    # A source's cycle stops only the pipeline that is built. A graph is built already.
    for cycle in cycles(shape) if context.is_graph else ():
        context.report(cycle)
    pipeline.layout = analyse(shape, context.report)
    pipeline.never_succeeds = pipeline.layout.never_succeeds
    is_known = all(node.kind != "unknown" for node in shape.nodes.values())
    pipeline.is_well_wired = is_known and errors == context.limits.errors and not shape.wiring.loose_targets
    if pipeline.is_well_wired:
        check_answers(shape, questions, context.report)
        _check_purposes(pipeline, shape, context)
    if pipeline.frame and is_known:
        check_frame(pipeline, pipeline.frame.variables, shape, context)
