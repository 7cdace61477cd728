"""A task's body: its action, what it makes of the result, and its options."""

from pipec_compiler import ir
from pipec_compiler.typecheck.actions import check_action
from pipec_compiler.typecheck.channels import channel_fault
from pipec_compiler.typecheck.context import Context, Scope
from pipec_compiler.typecheck.headers import channel_among
from pipec_compiler.typecheck.options import check_option
from pipec_compiler.typecheck.results import Result, check_produced, check_return
from pipec_compiler.typecheck.script_lints import check_slips
from pipec_compiler.typecheck.statements import without_repeats
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, listed
from pipec_grammar.parser.recovery import ACTIONS
from pipec_model.graph.nodes import Send
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import UNKNOWN, Channel, ListOf, Type

READ_ONLY = Code("S0009", "state.read_only")


def check_task(written: syntax.Task, task: ir.Task, context: Context) -> None:
    statements = without_repeats(written.statements, context)
    by_keyword = {statement.keyword.text: statement for statement in statements}
    action = next((each for each in statements if each.keyword.text in ACTIONS), None)
    scope, reported = Scope(task, context), len(context.module.diagnostics)
    result = check_action(action, by_keyword.get("choices"), task, scope) if action else None
    if sum(each.keyword.text in ACTIONS for each in written.statements) > 1:
        result = Result(UNKNOWN)
    if result is not None:
        scope.names["output"] = task.action_type = result.type
    for statement in statements:
        keyword = statement.keyword.text
        if keyword in ("return", "set", "send") and "fail" in by_keyword:
            context.invalid(statement.keyword.span, f"`{keyword}` is never reached, as the task fails", "remove it")
        elif isinstance(statement, syntax.Assign):
            _check_set(statement, task, scope)
        elif isinstance(statement, syntax.Send):
            _check_send(statement, task, scope)
        elif isinstance(statement, syntax.Valued) and keyword == "return":
            check_return(statement, task, scope)
        elif statement is not action:
            check_option(statement, by_keyword, task, context)
    inputs, outputs = ([port.type for port in ports.values()] for ports in (task.parameters, task.outputs))
    if action and (fault := channel_fault(action.keyword.text, inputs, outputs)):
        context.invalid(action.keyword.span, *fault)
    elif task.sound:
        check_produced(by_keyword, result, task, context)
    if isinstance(action, syntax.Script) and not action.external and len(context.module.diagnostics) == reported:
        check_slips(action, task, context.report)


def _check_set(statement: syntax.Assign, task: ir.Task, scope: Scope) -> None:
    context, name = scope.context, statement.name.text
    variables = context.state.fields
    expected: Type = UNKNOWN
    if statement.namespace.text != "state":
        message = f"`{statement.namespace.text}.{name}` cannot be set: only `state` can"
        help = f"declare a variable with `state {name}: … = …`, and write `set state.{name}`"
        context.report(READ_ONLY.at(statement.namespace.span.through(statement.name.span), message, help=help))
    elif name not in variables:
        help = f"declare it with `state {name}: … = …`" + (f", or use {listed(variables, 'or')}" if variables else "")
        message = f"there is no state variable `{name}`"
        context.report(UNKNOWN_NAME.unknown(statement.name.span, message, name, variables, help=help))
    else:
        expected = variables[name].type
        if name in context.module.state:
            task.writes.add(context.module.state[name])
    task.sets[name] = scope.check(statement.value, expected).text


def _check_send(statement: syntax.Send, task: ir.Task, scope: Scope) -> None:
    port = channel_among(task.outputs.values())
    item = port.type.element if port and isinstance(port.type, Channel) else UNKNOWN
    first = not task.sends
    if port is None and first and all(each.type != UNKNOWN for each in task.outputs.values()):
        help = "declare the output as in `-> chan<Int>`, or give one result with `return`"
        scope.context.invalid(statement.keyword.span, f"`{task.name}` has no channel to send to", help)
    checked = scope.check(statement.value, ListOf(item) if statement.each else item)
    task.sends.append(Send(value=checked.text, each=statement.each))
