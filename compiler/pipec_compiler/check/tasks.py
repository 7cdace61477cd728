"""A task's body: its action, what it makes of the result, and its options."""

from pipec_compiler import ir
from pipec_compiler.check.actions import check_action
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.headers import channel_among, check_result_defaults
from pipec_compiler.check.names import Fault
from pipec_compiler.check.needs import check_env, check_needs
from pipec_compiler.check.options import WITHOUT_WORK, check_option
from pipec_compiler.check.results import Result, check_produced, check_return
from pipec_compiler.check.script_lints import check_slips
from pipec_compiler.check.statements import without_repeats
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, listed
from pipec_grammar.keywords import ACTIONS
from pipec_model.graph.nodes import Send, state_key
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import UNKNOWN, Channel, ListOf, Type

READ_ONLY = Code("S0009", "state.read_only")


def check_task(task: ir.Task, context: Context) -> None:
    written = task.written
    statements = without_repeats(written.statements, context)
    by_keyword = {statement.keyword.text: statement for statement in statements}
    action = next((each for each in statements if each.keyword.text in ACTIONS), None)
    scope, reported = Scope(task, context), len(context.module.diagnostics)
    check_result_defaults(task, scope)
    result = check_action(action, by_keyword.get("choices"), task, scope) if action else None
    given_to_action = set(task.reads)
    if sum(each.keyword.text in ACTIONS for each in written.statements) > 1:
        result = Result(UNKNOWN)
    if result is not None:
        scope.names["output"] = task.action_type = result.type
    for statement in statements:
        keyword = statement.keyword.text
        if keyword in ("return", "set", "send") and "fail" in by_keyword:
            context.invalid(statement.keyword.span, f"`{keyword}` is never reached, as the task fails", "remove it")
        elif isinstance(statement, syntax.Assign):
            _check_set(statement, task, scope, given_to_action)
        elif isinstance(statement, syntax.Send):
            _check_send(statement, task, scope)
        elif isinstance(statement, syntax.Valued) and keyword == "return":
            check_return(statement, task, scope)
        elif isinstance(statement, syntax.Needs):
            check_needs(statement, by_keyword, task, context)
        elif isinstance(statement, syntax.Env):
            check_env(statement, by_keyword, task, context)
        elif statement is not action:
            check_option(statement, by_keyword, task, context)
    if action and (fault := _channel_fault(action.keyword.text, task)):
        context.invalid(action.keyword.span, *fault)
    elif task.sound and not task.has_open_result:
        check_produced(by_keyword, result, task, context)
    if isinstance(action, syntax.Script) and not action.external and len(context.module.diagnostics) == reported:
        check_slips(action, task, context.report)


def _check_set(statement: syntax.Assign, task: ir.Task, scope: Scope, given_to_action: set[ir.StateVariable]) -> None:
    context, name = scope.context, statement.name.text
    variables = context.states[task.module].fields
    expected: Type = UNKNOWN
    if statement.namespace.text != "state":
        message = f"`{statement.namespace.text}.{name}` cannot be set: only `state` can"
        help = f"declare a variable with `state {name}: … = …`, and write `set state.{name}`"
        context.report(READ_ONLY.at(statement.namespace.span.through(statement.name.span), message, help=help))
    elif name not in variables:
        help = context.advice(f"declare it with `state {name}: … = …`", "declare it in `state`")
        help += f", or use {listed(variables, 'or')}" if variables else ""
        message = f"there is no state variable `{name}`"
        context.report(UNKNOWN_NAME.unknown(statement.name.span, message, name, variables, help=help))
    else:
        expected = variables[name].type
        if variable := context.module.state.get(state_key(task.module, name)):
            task.writes.add(variable)
            if variable.shared and variable in given_to_action:
                message = f"`state.{name}` is shared, so a task that sets it may not also give it to its action"
                help = (
                    "another run could change it meanwhile. Read it in an earlier task, or only in `set` and `return`"
                )
                context.invalid(statement.name.span, message, help)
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


def _channel_fault(action: str, task: ir.Task) -> Fault | None:
    """Why a task with this action's keyword cannot have its ports, and what to do instead."""
    read = len([port for port in task.parameters.values() if isinstance(port.type, Channel)])
    if action in WITHOUT_WORK and read:
        return f"`{action}` cannot read a channel", "collect the items in a task before it, or loop over the channel"
    if action in WITHOUT_WORK and channel_among(task.outputs.values()):
        return f"`{action}` cannot send to a channel", "give the result to another task, and `send` it from there"
    if action == "shell" and read > 1:
        return "a script has one standard input, so it reads only one channel", "connect all the senders to one port"
    return None
