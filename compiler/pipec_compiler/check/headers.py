"""The parameters and outputs of nodes and pipelines."""

from collections.abc import Iterable

from msgspec import structs

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.names import Namespace
from pipec_compiler.check.urls import check_urls
from pipec_grammar import syntax
from pipec_grammar.expression import Expression
from pipec_model.graph.nodes import AFTER, END, ERROR, OK, OTHERWISE, OUTPUT, VALUE
from pipec_model.values.types import (
    FLOW,
    TEXT,
    UNKNOWN,
    Channel,
    Type,
    as_read,
    is_file_list,
    is_path,
    is_text,
    nullable,
    resolve_type,
)

RESERVED_PARAMETERS: tuple[str, ...] = (AFTER, "state", "flow", "loop", "output")
RESERVED_OUTPUTS: tuple[str, ...] = (OK, ERROR, OTHERWISE)


def check_header(made: ir.Definition | ir.Pipeline, context: Context) -> None:
    written = made.written
    # A loop's `end` and a pipeline's `output.after` are inputs already.
    reserved = RESERVED_PARAMETERS + ((END,) if isinstance(made, ir.Loop) else ())
    for field, port in _ports(written.parameters, "a parameter", reserved, made, context):
        made.parameters[port.name] = _with_default(port, field, context)
    outputs = written.outputs if isinstance(written, syntax.Task | syntax.Pipeline) else None
    if isinstance(outputs, syntax.TypeName):
        made.unnamed = True
        made.outputs[VALUE] = ir.Port(VALUE, _type(outputs, made, context), outputs.span)
    elif outputs:
        reserved = RESERVED_OUTPUTS + ((AFTER,) if isinstance(made, ir.Pipeline) and _orders_output(made) else ())
        for field, port in _ports(outputs, "an output", reserved, made, context):
            made.outputs[port.name] = _with_output_default(port, field, made, context)
    channel = channel_among(made.outputs.values())
    if channel and len(made.outputs) > 1:
        help = "send records that hold all of the values, or move the other outputs to another task"
        context.invalid(channel.span, "a channel must be its task's only output", help)
        made.sound = False


def check_result_defaults(task: ir.Task, scope: Scope) -> None:
    """Those of a graph's node, which see all that its other expressions do."""
    for field in task.written.outputs if task.frame and isinstance(task.written.outputs, tuple) else ():
        port = task.outputs[field.name.text]
        if field.default is not None and not isinstance(port.type, Channel):
            type = _default_type(port, field.default, task, scope.names, scope.context)
            if isinstance(field.default, ir.Data):
                task.outputs[port.name] = structs.replace(port, default=scope.context.conform(field.default, type))
            else:
                scope.check(field.default, type)


def channel_among(ports: Iterable[ir.Port]) -> ir.Port | None:
    for port in ports:
        if isinstance(port.type, Channel):
            return port
    return None


def _orders_output(pipeline: ir.Pipeline) -> bool:
    """Whether `output.after` may be taken. A graph that never orders by it can read such an output from the frame."""
    targets = (each.target for each, *_ in ir.walk(pipeline.body) if isinstance(each, ir.Arrow))
    return not pipeline.frame or any(end.node.text == OUTPUT and end.port and end.port.text == AFTER for end in targets)


def _ports(
    fields: Iterable[syntax.Field], what: str, reserved: tuple[str, ...], owner: ir.WithPorts, context: Context
) -> list[tuple[syntax.Field, ir.Port]]:
    """A port whose name is refused stays, with no type, so that the expressions that read it are not blamed."""
    names = Namespace(what, context.report, reserved, read=True)
    ports = []
    for field in fields:
        type = _type(field.type, owner, context)
        if not names.declare(field.name):
            owner.sound, type = False, UNKNOWN
        ports.append((field, ir.Port(field.name.text, type, field.name.span, field.doc)))
    return ports


def _type(written: syntax.TypeName, owner: ir.WithPorts, context: Context) -> Type:
    return resolve_type(written, context.types, context.report, channel=isinstance(owner, ir.Task | ir.Loop))


def _with_default(port: ir.Port, field: syntax.Field, context: Context) -> ir.Port:
    if field.default is None:
        return port
    if isinstance(port.type, Channel):
        context.invalid(field.default.span, "a channel cannot have a default", "remove it, and connect a sender")
        return structs.replace(port, default=None)
    value, expression = context.default(field.default, port.type, {"flow": FLOW})
    check_urls(value, port.type, field.default.span, context.report)
    return structs.replace(port, default=value, default_expression=expression)


def _with_output_default(port: ir.Port, field: syntax.Field, owner: ir.WithPorts, context: Context) -> ir.Port:
    """For a file the default is its name, and otherwise the value to give when the result lacks the field."""
    if field.default is None or port.type == UNKNOWN:
        return port
    if not isinstance(owner, ir.Task) and not owner.frame:
        help = f"remove it, and declare `{port.name}: {nullable(port.type)}` if it may get no value"
        context.invalid(field.default.span, "a pipeline's output cannot have a default", help)
        return structs.replace(port, default=None)
    if isinstance(port.type, Channel) or not isinstance(owner, ir.Task):
        return _with_default(port, field, context)
    names: dict[str, Type] = {"flow": FLOW} | {name: as_read(each.type) for name, each in owner.parameters.items()}
    if owner.frame:
        # In a graph it also reads the frame, so its check waits until that is typed.
        return structs.replace(port, default=None)
    type = _default_type(port, field.default, owner, names, context)
    value, expression = context.default(field.default, type, names)
    return structs.replace(port, default=value, default_expression=expression)


def _default_type(port: ir.Port, default: Expression, task: ir.Task, names: dict[str, Type], context: Context) -> Type:
    """A file has a name as its default. A list of files has a list, or a pattern."""
    if not is_file_list(port.type):
        return TEXT if is_path(port.type) else port.type
    if isinstance(default, ir.Data):
        is_pattern = isinstance(default.value, str)
    else:
        # Its mistakes are reported when it is checked against the type that this gives.
        diagnostics = context.module.diagnostics
        before = len(diagnostics)
        is_pattern = is_text(context.expression(default, names, None).type)
        del diagnostics[before:]
    if is_pattern and not any(each.keyword.text == "shell" for each in task.written.statements):
        message = f"only a `shell` script has a pattern for `{port.name}`"
        context.invalid(default.span, message, "remove the pattern, and give the files' paths as the result")
    return TEXT if is_pattern else port.type
