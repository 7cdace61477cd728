"""The order of the checks of one module."""

from pipec_compiler import ir
from pipec_compiler.check.calls import follow_calls
from pipec_compiler.check.constants import check_constants
from pipec_compiler.check.context import Context
from pipec_compiler.check.control import check_cases, check_conditions, check_loop_options, check_loop_ports
from pipec_compiler.check.data import check_records, check_state
from pipec_compiler.check.frames import type_frame
from pipec_compiler.check.headers import check_header
from pipec_compiler.check.incremental import CheckedDefinitions
from pipec_compiler.check.needs import check_counts_inside
from pipec_compiler.check.nodes import declare_nodes
from pipec_compiler.check.pipelines import check_pipelines
from pipec_compiler.check.tasks import check_task
from pipec_compiler.check.test_blocks import check_tests
from pipec_compiler.check.triggers import check_triggers


def check_module(context: Context, checked_before: CheckedDefinitions) -> None:
    """Check what a reader has put in `context.module`, but for what `checked_before` holds checked already."""
    module = context.module
    unchecked = [each for each in module.declared if checked_before.recall(each.written, each.name) is None]
    check_constants([each for each in unchecked if isinstance(each, ir.Constant)], context)
    check_records([each for each in unchecked if isinstance(each, ir.RecordDeclaration)], context)
    if checked_before.state:
        context.states[""], module.state = checked_before.state
    else:
        check_state(module.written, context)
    for each in unchecked:
        if not isinstance(each, ir.RecordDeclaration | ir.Constant):
            check_header(each, context)
        if isinstance(each, ir.Switch):
            check_cases(each, context)
        elif isinstance(each, ir.Loop):
            check_loop_ports(each, context)
    for each in unchecked:
        if isinstance(each, ir.Pipeline) and each.frame:
            type_frame(each, each.frame.variables, context)
    for each in unchecked:
        if isinstance(each, ir.Task):
            check_task(each, context)
        elif isinstance(each, ir.Switch):
            check_conditions(each, context)
        elif isinstance(each, ir.Loop):
            check_loop_options(each, context)
    checked_before.keep(context)
    calls: dict[ir.Pipeline, ir.PipelineCall] = {}
    for pipeline in (each for each in unchecked if isinstance(each, ir.Pipeline)):
        declare_nodes(pipeline, context, calls)
    callers = [each for each in module.declared if isinstance(each, ir.Task | ir.Pipeline)]
    runners = follow_calls([*callers, *calls.values()], context)
    for call in (each for each in runners if isinstance(each, ir.Task) and each.needs):
        check_counts_inside(call, context)
    check_pipelines(runners, context, checked_before)
    check_triggers(module.written, context)
    check_tests(module.written, context)
