"""A test's mocks: which task each one names, and what its value stands for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import get_args

from pipec_compiler import ir
from pipec_compiler.check.context import Context
from pipec_compiler.check.headers import channel_among
from pipec_compiler.check.names import DUPLICATE_NAME, kind_of
from pipec_compiler.check.results import outputs_type, wanted_fields
from pipec_compiler.ir.members import members_of, with_callees
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Label, listed
from pipec_grammar.expression import Expression, Name
from pipec_model.errors import StepErrorCode
from pipec_model.graph.stages import SHELL
from pipec_model.graph.testing import Fails, MockForm
from pipec_model.values.cel.evaluate import compile_expression
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import BOOL, FLOW, INT, JSON, Record, Type, as_read

# A task, and the name of one use of it or None for all.
_Target = tuple[ir.Task, str | None]

_CODES: dict[str, StepErrorCode] = {each: each for each in get_args(StepErrorCode)}


def check_mocks(statements: Sequence[syntax.Mock], pipeline: ir.Task | ir.Pipeline, context: Context) -> list[ir.Mock]:
    """In the order in which they are tried."""
    reached = _tasks_reached(pipeline) if statements else {}
    mocks: list[ir.Mock] = []
    unconditional: dict[_Target, Name] = {}
    for statement in statements:
        for target in _targets(statement.task, pipeline, reached, context):
            name, (task, node) = statement.task, target
            if first := unconditional.get(target):
                message, related = f"`{name.text}` is mocked twice", [Label(first.span, "the first is here")]
                help = "remove one of them, or give the first a `when`"
                context.report(DUPLICATE_NAME.at(name.span, message, help=help, related=related))
            elif statement.when is None:
                unconditional[target] = name
            names: dict[str, Type] = {"flow": FLOW, "attempt": INT}
            names |= {parameter: port.type for parameter, port in task.parameters.items()}
            when = context.expression(statement.when, names, BOOL).text if statement.when and task.sound else None
            if statement.fails is not None:
                mocks.append(ir.Mock(task, Fails(statement.fails.value, _code(statement.code, context)), when, node))
            elif statement.returns is not None and task.sound:
                mocks.append(ir.Mock(task, _check_value(statement.returns, task, names, context), when, node))
    return mocks


def _code(written: Name | None, context: Context) -> StepErrorCode:
    if written and written.text not in _CODES:
        context.unknown(UNKNOWN_NAME, written, f"no failure is called `{written.text}`", _CODES)
    return _CODES.get(written.text if written else "", "step_failed")


def is_well_wired(pipeline: ir.Task | ir.Pipeline) -> bool:
    """If it or a callee is not, its nodes may not be those meant, and a test is not blamed for naming others."""
    return all(each.is_well_wired for each in with_callees(pipeline) if isinstance(each, ir.Pipeline))


def _tasks_reached(pipeline: ir.Task | ir.Pipeline) -> dict[str, dict[_Target, None]]:
    """What goes by each name, in the pipeline or in what it calls. A use with an `as` goes by both of its names."""
    reached: dict[str, dict[_Target, None]] = defaultdict(dict)
    # Each file has a task of its own for a pipeline that it uses, and one mock covers them all.
    calls: dict[ir.Pipeline, ir.Task] = {}
    for callee in with_callees(pipeline):
        for name, task in members_of(callee).items():
            if isinstance(task, ir.Task):
                task = calls.setdefault(task.callee, task) if isinstance(task, ir.PipelineCall) else task
                made = callee.nodes.get(name) if isinstance(callee, ir.Pipeline) else None
                definition = made.definition.text if isinstance(made, ir.Use) and made.definition else name
                reached[definition][task, None] = None
                if definition != name:
                    reached[name][task, name] = None
    return dict(reached)


def _targets(
    name: Name, pipeline: ir.Task | ir.Pipeline, reached: Mapping[str, Mapping[_Target, None]], context: Context
) -> list[_Target]:
    """The file's own name for a task comes before the names that other files use."""
    names, text = context.module.names, name.text
    named, candidates = names.get(text), list(reached.get(text, ()))
    if text in context.doubtful or (text in names and named is None):
        return []
    for task, node in (target for targets in reached.values() for target in targets) if named else ():
        if node is None and named is (task.callee if isinstance(task, ir.PipelineCall) else task):
            return [(task, None)]
    # In a graph, each use is a copy of its task.
    are_copies = len({task.file for task, _ in candidates}) == 1 and all(task.frame for task, _ in candidates)
    if len(candidates) == 1 or are_copies:
        return candidates
    if candidates:
        message = f"`{pipeline.name}` reaches several tasks called `{text}`"
        related = [Label(task.span, "one is declared here") for task, _ in candidates]
        context.report(
            UNKNOWN_NAME.at(
                name.span, message, help="import the one that you mean, or name its use with `as`", related=related
            )
        )
    elif named is not None and not isinstance(named, ir.Task):
        message = f"`{text}` is a {kind_of(named)}, and only a task can be mocked"
        help = "mock the node or task that calls it" if isinstance(named, ir.Pipeline) else "mock a task that feeds it"
        context.report(UNKNOWN_NAME.at(name.span, message, help=help))
    elif is_well_wired(pipeline):
        message, help = f"`{pipeline.name}` reaches no task `{text}`", f"it reaches {listed(reached) or 'none'}"
        context.report(UNKNOWN_NAME.unknown(name.span, message, text, reached, help=help))
    return []


def _check_value(value: Expression, task: ir.Task, names: dict[str, Type], context: Context) -> ir.MockValue:
    form = _form(task)
    if form != "outputs":
        expected = arriving = task.action_type or JSON
    elif channel := channel_among(task.outputs.values()):
        expected = arriving = as_read(channel.type)
    elif task.unnamed:
        expected = arriving = outputs_type(task)
    else:
        # The task itself fills in the defaults of named outputs, so the value arrives as it is.
        expected, arriving = wanted_fields(task.outputs, None) if task.outputs else JSON, JSON
    return ir.MockValue(context.expression(value, names, expected).text, form, arriving)


def _form(task: ir.Task) -> MockForm:
    """A mock gives the outputs themselves, unless the task goes on to use the action's result as `output`."""
    action = task.action
    if action is None or (not task.sends and channel_among(task.outputs.values())):
        return "outputs"
    if task.returns is not None:
        return "result"
    is_script = isinstance(action, ir.Run) and action.stage == SHELL
    if (is_script and task.outputs) or not any("output" in compile_expression(x).reads for x in task.sets.values()):
        return "outputs"
    if isinstance(action, ir.Call):
        return "result" if action.callee.unnamed else "fields"
    return "fields" if isinstance(action, ir.Run) and isinstance(task.action_type, Record) else "result"
