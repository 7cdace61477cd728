"""Whether a task's outputs get values: from its action, its `return` or its `send`."""

from collections.abc import Mapping

from msgspec import UNSET, Struct

from pipec_compiler import ir
from pipec_compiler.typecheck.context import Context, Scope
from pipec_compiler.typecheck.contracts import BROKEN_CONTRACT, is_required
from pipec_compiler.typecheck.headers import channel_among, is_path
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, listed
from pipec_grammar.expression import Conditional, MapLiteral
from pipec_grammar.source import Span
from pipec_model.graph.nodes import VALUE
from pipec_model.graph.stages import SHELL
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.types import JSON, UNKNOWN, Field, MapOf, Record, Type, fits, required


class Result(Struct, frozen=True):
    """What an action gives. `type` is that of `output`.

    `fields` are what it is known to offer to the task's outputs, and `giver` names it in a message.
    """

    type: Type
    fields: Mapping[str, Type] | None = None
    giver: str = ""
    code: Code = BROKEN_CONTRACT


def outputs_type(task: ir.Ported) -> Type:
    """All of a task's or a pipeline's outputs as one value."""
    if task.unnamed:
        return task.outputs[VALUE].type
    return Record("outputs", {name: Field(port.type) for name, port in task.outputs.items()})


def check_return(statement: syntax.Valued, task: ir.Task, scope: Scope) -> None:
    value, context = statement.value, scope.context
    if not task.sound:
        scope.check(value)
    elif not task.outputs:
        type = scope.check(value).type
        help = f"declare one with `-> {'T' if type == UNKNOWN else type}`, or remove the `return`"
        context.invalid(statement.keyword.span, f"`{task.name}` has no output to return", help)
    elif channel_among(task.outputs.values()):
        help = "write `send` for one item, or `send each` for a list"
        context.invalid(statement.keyword.span, "a channel's items are sent, not returned", help)
    elif task.unnamed or isinstance(value, MapLiteral | Conditional):
        task.returns = scope.check(value, outputs_type(task) if task.unnamed else _wanted(task)).text
    else:
        checked = scope.check(value)
        task.returns = checked.text
        result = Result(checked.type, _fields_of(checked.type, task), "this value", WRONG_TYPE)
        _check_fields(result, task.outputs, context, value.span)


def check_produced(
    statements: Mapping[str, syntax.Statement], result: Result | None, task: ir.Task, context: Context
) -> None:
    """`statements` are the task's, by keyword, and `result` is None if its action gives nothing."""
    for port in task.outputs.values():
        if port.has_default and is_path(port.type) and "shell" not in statements:
            message = f"only a `shell` script is given a file name for `{port.name}`"
            context.invalid(port.span, message, "remove the `= …`, and give the file's path as the result")
    if not task.outputs or statements.keys() & {"return", "send", "fail"}:
        return
    first = next(iter(task.outputs.values()))
    if channel_among([first]):
        if not statements.keys() & {"python", "shell"}:
            message = f"nothing sends items to the channel of `{task.name}`"
            context.invalid(first.span, message, "add a `send`, a Python generator or a script that prints lines")
    elif result is None:
        what = "the output" if task.unnamed else listed(task.outputs)
        help = "add a `return`, or an action that gives a result, such as `python`, `shell` or `template`"
        context.invalid(first.span, f"nothing produces {what} of `{task.name}`", help)
    elif task.unnamed:
        _check_whole(result, first, context)
    else:
        _check_fields(result, task.outputs, context)


def _check_whole(result: Result, port: ir.Port, context: Context) -> None:
    """`-> T` takes the only field, or else all of them together."""
    if result.fields is None or port.type == UNKNOWN:
        return
    whole = required(port.type)
    if len(result.fields) == 1:
        (type,) = result.fields.values()
        if not fits(type, port.type):
            message = f"{result.giver} gives `{type}`, but the output is `{port.type}`"
            context.report(result.code.at(port.span, message, help=f"write `-> {type}`, or reshape it with `return`"))
    elif not result.fields:
        context.report(result.code.at(port.span, f"{result.giver} has no output", help=f"remove `-> {port.type}`"))
    elif isinstance(whole, Record):
        wanted = {
            name: ir.Port(name, field.type, port.span)
            for name, field in whole.fields.items()
            if name in result.fields or is_required(field)
        }
        _check_fields(result, wanted, context)
    elif whole != JSON and not (
        isinstance(whole, MapOf) and all(fits(t, whole.element) for t in result.fields.values())
    ):
        message = f"{result.giver} gives {listed(result.fields)}, which together are no `{port.type}`"
        name, type = next(iter(result.fields.items()))
        context.report(result.code.at(port.span, message, help=f"name those you want, as in `-> ({name}: {type})`"))


def _check_fields(result: Result, ports: Mapping[str, ir.Port], context: Context, at: Span | None = None) -> None:
    if result.fields is None:
        return
    for name, port in ports.items():
        span = at or port.span
        if name not in result.fields and port.has_default:
            continue
        if name not in result.fields:
            message = f"{result.giver} has nothing for the output `{name}`"
            help = f"it gives {listed(result.fields) or 'nothing'}"
            context.report(result.code.unknown(span, message, name, result.fields, help=help))
        elif not fits(type := result.fields[name], port.type):
            message = f"{result.giver} gives `{name}` as `{type}`, but the output is `{port.type}`"
            context.report(result.code.at(span, message, help=f"declare it as `{name}: {type}`"))


def _wanted(task: ir.Task) -> Record:
    """What `return` has to give to named outputs. It may leave out those with a default, and a script's files."""
    is_script = isinstance(task.action, ir.Run) and task.action.stage == SHELL
    fields = {
        name: Field(port.type, None if port.has_default or (is_script and is_path(port.type)) else UNSET)
        for name, port in task.outputs.items()
    }
    return Record("outputs", fields)


def _fields_of(type: Type, task: ir.Task) -> dict[str, Type] | None:
    """What a returned value offers to named outputs. An optional output may go without."""
    optional = {name: field.type for name, field in _wanted(task).fields.items() if not is_required(field)}
    match required(type):
        case Record() as record:
            return optional | {name: field.type for name, field in record.fields.items()}
        case MapOf(element):
            return dict.fromkeys(task.outputs, element)
    return None if required(type) in (JSON, UNKNOWN) else optional | {VALUE: type}
