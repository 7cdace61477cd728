"""Whether a task's outputs get values: from its action, its `return` or its `send`."""

from collections.abc import Iterable, Mapping

from msgspec import UNSET, Struct

from pipec_compiler import ir
from pipec_compiler.check.context import INVALID_DECLARATION, Context, Scope
from pipec_compiler.check.contracts import BROKEN_CONTRACT
from pipec_compiler.check.headers import channel_among
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Report, listed
from pipec_grammar.expression import Conditional, Expression, MapLiteral
from pipec_grammar.source import Span
from pipec_model.graph.nodes import VALUE
from pipec_model.graph.stages import SHELL
from pipec_model.values.cel.check import Checked
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.types import JSON, UNKNOWN, Field, MapOf, Record, Shape, Type, fits, is_path, required


class Result(Struct, frozen=True):
    """What an action gives. `type` is that of `output`.

    `fields` are what it is known to offer to the task's outputs, and `giver` names it in a message.
    """

    type: Type
    fields: Mapping[str, Type] | None = None
    giver: str = ""
    code: Code = BROKEN_CONTRACT


def outputs_type(task: ir.WithPorts) -> Type:
    """All of a task's or a pipeline's outputs as one value."""
    if task.unnamed:
        return task.outputs[VALUE].type
    return as_record({name: port.type for name, port in task.outputs.items()})


def as_record(fields: Mapping[str, Type]) -> Record:
    return Record("outputs", {name: Field(type) for name, type in fields.items()})


def check_return(statement: syntax.Valued, task: ir.Task, scope: Scope) -> None:
    value, context = statement.value, scope.context
    wanted = wanted_fields(task.outputs, task.action.stage if isinstance(task.action, ir.Run) else None)
    if not task.sound or task.has_open_result:
        task.returns = scope.check(value).text
    elif not task.outputs:
        type = scope.check(value).type
        help = f"declare one with `-> {'T' if type == UNKNOWN else type}`, or remove the `return`"
        message, help = f"`{task.name}` has no output to return", context.advice(help, "declare one in `result`")
        context.tolerate(INVALID_DECLARATION.at(statement.keyword.span, message, help=help))
    elif channel_among(task.outputs.values()):
        help = "write `send` for one item, or `send each` for a list"
        context.invalid(statement.keyword.span, "a channel's items are sent, not returned", help)
    else:
        checked = scope.check(value, outputs_type(task)) if task.unnamed else check_named_result(value, wanted, scope)
        task.returns = checked.text


def check_named_result(value: Expression, wanted: Record, scope: Scope) -> Checked:
    """What a task or a pipeline with named outputs returns."""
    if isinstance(value, MapLiteral | Conditional):
        return scope.check(value, wanted)
    checked = scope.check(value)
    _check_returned(
        checked.type, wanted, value.span, scope.context.report, by_entry=not isinstance(scope.node, ir.Task)
    )
    return checked


def check_produced(
    statements: Mapping[str, syntax.Statement], result: Result | None, task: ir.Task, context: Context
) -> None:
    """`statements` are the task's, by keyword, and `result` is None if its action gives nothing."""
    _check_file_names(task.outputs.values(), "shell" in statements, context.report)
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
        report = context.tolerate if all(port.has_default for port in task.outputs.values()) else context.report
        report(INVALID_DECLARATION.at(first.span, f"nothing produces {what} of `{task.name}`", help=help))
    elif task.unnamed:
        _check_whole(result, first, context.report)
    else:
        _check_fields(result, task.outputs, context.report)


def _check_file_names(outputs: Iterable[ir.Port], is_script: bool, report: Report) -> None:
    for port in outputs:
        if port.has_default and is_path(port.type) and not is_script:
            message = f"only a `shell` script is given a file name for `{port.name}`"
            help = "remove the name, and return the file's path. Python can write it in `pipec.context().dir`"
            report(INVALID_DECLARATION.at(port.span, message, help=help))


def _check_whole(result: Result, port: ir.Port, report: Report) -> None:
    """`-> T` takes the only field, or else all of them together."""
    if result.fields is None or port.type == UNKNOWN:
        return
    whole = required(port.type)
    if len(result.fields) == 1:
        (type,) = result.fields.values()
        if not fits(type, port.type):
            message = f"{result.giver} gives `{type}`, but the output is `{port.type}`"
            report(result.code.at(port.span, message, help=f"declare it as `{type}`, or reshape it with `return`"))
    elif not result.fields:
        report(result.code.at(port.span, f"{result.giver} has no output", help="remove this one, or add a `return`"))
    elif isinstance(whole, Record):
        _check_fields(result, _ports_for(whole, port.span), report)
    elif whole != JSON and not (
        isinstance(whole, MapOf) and all(fits(t, whole.element) for t in result.fields.values())
    ):
        message = f"{result.giver} gives {listed(result.fields)}, which together are no `{port.type}`"
        report(result.code.at(port.span, message, help="declare those that you want as named outputs"))


def _check_fields(result: Result, ports: Mapping[str, ir.Port], report: Report) -> None:
    """Named outputs take the fields of the same names."""
    if result.fields is None:
        return
    for name, port in ports.items():
        if name not in result.fields and port.has_default:
            continue
        if name not in result.fields:
            message = f"{result.giver} has nothing for the output `{name}`"
            help = f"it gives {listed(result.fields) or 'nothing'}"
            report(result.code.unknown(port.span, message, name, result.fields, help=help))
        elif not fits(type := result.fields[name], port.type):
            message = f"{result.giver} gives `{name}` as `{type}`, but the output is `{port.type}`"
            report(result.code.at(port.span, message, help=f"declare it as `{type}`"))


def wanted_fields(outputs: Mapping[str, ir.Port], stage: str | None) -> Record:
    """What `return` has to give to named outputs. It may leave out those with a default, and a script's files."""
    fields = {
        name: Field(port.type, None if port.has_default or (stage == SHELL and is_path(port.type)) else UNSET)
        for name, port in outputs.items()
    }
    return Record("outputs", fields)


def _check_returned(type: Type, wanted: Record, span: Span, report: Report, *, by_entry: bool) -> None:
    """Whether a returned value has what named outputs want. For a task, as released, a map's entries count as alike."""
    match required(type):
        case Record() as record:
            fields = {name: field.type for name, field in record.fields.items()}
        case Shape(fields=entries) if by_entry:
            fields = dict(entries)
        case MapOf(element):
            fields = dict.fromkeys(wanted.fields, element)
        case other if other in (JSON, UNKNOWN):
            return
        case _ if by_entry and VALUE not in wanted.fields:
            entries_wanted = ", ".join(f'"{name}": …' for name in list(wanted.fields)[:3])
            help = f"name each output, as in `return {{{entries_wanted}}}`"
            report(WRONG_TYPE.at(span, f"the outputs have names, and this is one `{type}`", help=help))
            return
        case _:
            fields = {VALUE: type}
    _check_fields(Result(type, fields, "this value", WRONG_TYPE), _ports_for(wanted, span), report)


def _ports_for(record: Record, span: Span) -> dict[str, ir.Port]:
    """A record's fields as outputs. An optional one may go without a value, as if it had a default."""
    return {
        name: ir.Port(name, field.type, span, default=UNSET if field.is_required else None)
        for name, field in record.fields.items()
    }
