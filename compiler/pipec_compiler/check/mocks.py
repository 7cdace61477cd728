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

_CODES: dict[str, StepErrorCode] = {each: each for each in get_args(StepErrorCode)}


def check_mocks(statements: Sequence[syntax.Mock], pipeline: ir.Pipeline, context: Context) -> list[ir.Mock]:
    """In the order in which they are tried."""
    reached = _tasks_reached(pipeline) if statements else {}
    mocks: list[ir.Mock] = []
    unconditional: dict[ir.Task, Name] = {}
    for statement in statements:
        name = statement.task
        task = _task(name, pipeline, reached, context)
        if task is None:
            continue
        if task in unconditional:
            message, related = f"`{name.text}` is mocked twice", [Label(unconditional[task].span, "the first is here")]
            help = "remove one of them, or give the first a `when`"
            context.report(DUPLICATE_NAME.at(name.span, message, help=help, related=related))
        elif statement.when is None:
            unconditional[task] = name
        names: dict[str, Type] = {"flow": FLOW, "attempt": INT}
        names |= {parameter: port.type for parameter, port in task.parameters.items()}
        when = context.expression(statement.when, names, BOOL).text if statement.when and task.sound else None
        if statement.fails is not None:
            mocks.append(ir.Mock(task, Fails(statement.fails.value, _code(statement.code, context)), when))
        elif statement.returns is not None and task.sound:
            mocks.append(ir.Mock(task, _check_value(statement.returns, task, names, context), when))
    return mocks


def _code(written: Name | None, context: Context) -> StepErrorCode:
    if written and written.text not in _CODES:
        context.unknown(UNKNOWN_NAME, written, f"no failure is called `{written.text}`", _CODES)
    return _CODES.get(written.text if written else "", "step_failed")


def _tasks_reached(pipeline: ir.Pipeline) -> dict[str, dict[ir.Task, None]]:
    """The tasks that go by each name, in the pipeline or in what it calls."""
    reached: dict[str, dict[ir.Task, None]] = defaultdict(dict)
    for callee in with_callees(pipeline):
        for name, node in members_of(callee).items():
            if isinstance(node, ir.Task):
                reached[name][node] = None
    return dict(reached)


def _task(
    name: Name, pipeline: ir.Pipeline, reached: Mapping[str, Mapping[ir.Task, None]], context: Context
) -> ir.Task | None:
    """The file's own name for a task comes before the names that other files use."""
    names, text = context.module.names, name.text
    named, candidates = names.get(text), list(reached.get(text, ()))
    if text in context.doubtful or (text in names and named is None):
        return None
    if isinstance(named, ir.Task) and any(named in tasks for tasks in reached.values()):
        return named
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        message = f"`{pipeline.name}` reaches several tasks called `{text}`"
        related = [Label(each.span, "one is declared here") for each in candidates]
        context.report(UNKNOWN_NAME.at(name.span, message, help="import the one that you mean", related=related))
    elif named is not None and not isinstance(named, ir.Task):
        message = f"`{text}` is a {kind_of(named)}, and only a task can be mocked"
        help = "mock the task that calls it" if isinstance(named, ir.Pipeline) else "mock a task that feeds it"
        context.report(UNKNOWN_NAME.at(name.span, message, help=help))
    else:
        message, help = f"`{pipeline.name}` reaches no task `{text}`", f"it reaches {listed(reached) or 'none'}"
        context.report(UNKNOWN_NAME.unknown(name.span, message, text, reached, help=help))
    return None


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
