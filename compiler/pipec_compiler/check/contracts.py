"""The arguments that an action receives, and whether its stage, function or callee takes them."""

from collections.abc import Container, Mapping, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from pipec_compiler import ir
from pipec_compiler.check.context import Scope
from pipec_compiler.check.names import Namespace
from pipec_compiler.check.urls import check_given
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Label, Report, listed, nearest_name
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.graph import stages
from pipec_model.values import types
from pipec_model.values.codes import UNKNOWN_NAME
from pipec_model.values.types import (
    JSON,
    UNKNOWN,
    Field,
    Type,
    as_read,
    fits,
    is_text,
    resolve_type,
    without_shapes,
)

UNKNOWN_STAGE = Code("S0006", "stage.unknown")
BROKEN_CONTRACT = Code("S0007", "stage.contract")


class Contract(Struct, frozen=True):
    """What `taker`, which is named at `span`, accepts. An `open` one takes arguments of other names too.

    What breaks a `tolerant` one is only a warning in a graph.
    """

    taker: str
    span: Span
    accepts: Mapping[str, Field]
    open: bool = False
    related: tuple[Label, ...] = ()
    tolerant: bool = False


class ArgumentAdvice(Struct, frozen=True):
    """How to drop, add and rename an argument where it is written. Each may hold `{name}`, and the last `{value}`."""

    drop: str
    add: str
    rename: str = "pass that, as in `with {name} = {value}`"


_BY_WITH = ArgumentAdvice("remove `{name}`", "add `{name} = …` to the `with`")
_IN_GRAPH = ArgumentAdvice("remove `{name}`", "add it to `const` or `vars`", "give the argument that name")
_BY_PARAMETERS = ArgumentAdvice("list what to pass, using `with`", "declare it as a parameter, or use `with`")


def check_arguments(
    written: syntax.Arguments, scope: Scope, contract: Contract | None = None, reserved: tuple[str, ...] = ()
) -> tuple[ir.Argument, ...]:
    """Every parameter of the task, or exactly what its `with` lists."""
    parameters, context = scope.node.parameters, scope.context
    if written is None:
        arguments = [ir.Argument(name, port.span, port.type, name) for name, port in parameters.items()]
    else:
        names = Namespace("an argument", context.report, reserved, read=True, tolerate=context.is_graph)
        arguments = [_argument(each, scope, contract) for each in written if names.declare(each.name)]
    if contract and scope.node.sound and (written is None or len(arguments) == len(written)):
        advice = _IN_GRAPH if context.is_graph else _BY_PARAMETERS if written is None else _BY_WITH
        _check_contract(arguments, contract, advice, context.tolerate if contract.tolerant else context.report)
    return tuple(arguments)


def callee_contract(name: Name, callee: ir.WithPorts) -> Contract:
    accepts = {each: Field(port.type, None if port.has_default else UNSET) for each, port in callee.parameters.items()}
    declared = Label(callee.span, f"`{name.text}` is declared here")
    return Contract(f"`{name.text}`", name.span, accepts, related=(declared,))


def named_stage(name: str, span: Span, report: Report, hidden: Container[str] = ()) -> stages.StageSpec | None:
    """The stage of that name, or None after a report."""
    try:
        if name not in hidden and (spec := stages.find_stage(name)):
            return spec
    except stages.StageUnavailable as error:
        report(UNKNOWN_STAGE.at(span, str(error), help="repair or reinstall its package"))
        return None
    known = [each for each in stages.stage_names() if each not in hidden]
    help = f"install the package that offers it, or use {listed(known, 'or')}"
    report(UNKNOWN_STAGE.unknown(span, f"there is no stage `{name}`", name, known, help=help))
    return None


def _expected_type(name: str, contract: Contract | None) -> Type | None:
    """What an argument's expression is checked against, if the taker is particular."""
    accepted = contract.accepts.get(name) if contract else None
    return accepted.type if accepted and accepted.type not in (JSON, UNKNOWN) else None


def _argument(written: syntax.Argument, scope: Scope, contract: Contract | None) -> ir.Argument:
    name, value = written.name, written.value
    context, expected, declared = scope.context, _expected_type(name.text, contract), None
    if isinstance(written, ir.TypedArgument):
        expected = declared = resolve_type(written.type, context.types, context.report)
    check_given(value, expected, scope.names, context)
    if isinstance(value, ir.Data):
        context.conform(value, expected or JSON, BROKEN_CONTRACT)
        return ir.Argument(name.text, name.span, expected or JSON, "", computed=True)
    if isinstance(value, ir.Passed):
        type = _passed_type(value, scope)
        if declared and not fits(as_read(type), declared):
            message = f"`types` says that `{name.text}` is `{declared}`, but `{value.text}` is `{type}`"
            context.report(BROKEN_CONTRACT.at(name.span, message, help="remove it from `types`"))
        return ir.Argument(name.text, name.span, declared or type, value.text, value.text not in scope.node.parameters)
    parameter = scope.node.parameters.get(value.text) if isinstance(value, Name) else None
    # Between a path and text only an expression converts, so there a bare parameter is taken as one.
    if parameter and not (
        expected
        and is_text(expected)
        and types.accepts(expected, parameter.type)
        and not fits(parameter.type, expected)
    ):
        return ir.Argument(name.text, name.span, parameter.type, parameter.name)
    checked = scope.check(value, expected)
    return ir.Argument(name.text, name.span, expected or without_shapes(checked.type), checked.text, computed=True)


def _passed_type(name: Name, scope: Scope) -> Type:
    parameters, frame = scope.node.parameters, scope.node.frame
    assert frame
    if name.text in parameters:
        return parameters[name.text].type
    if name.text in frame.variables.fields:
        frame.reads.add(name.text)
        return frame.variables.fields[name.text].type
    known = [*parameters, *frame.variables.fields]
    scope.context.unknown(UNKNOWN_NAME, name, f"nothing writes the variable `{name.text}`", known)
    return UNKNOWN


def _check_contract(
    arguments: Sequence[ir.Argument], contract: Contract, advice: ArgumentAdvice, report: Report
) -> None:
    """Whether the taker has each of the arguments, with that type, and needs no other."""
    taker, accepts = contract.taker, contract.accepts
    given = {argument.name for argument in arguments}
    missing = [name for name, field in accepts.items() if name not in given and field.is_required]

    def refuse(span: Span, message: str, help: str) -> None:
        report(BROKEN_CONTRACT.at(span, message, help=help, related=contract.related))

    for argument in arguments:
        if argument.name in accepts or contract.open:
            continue
        message = f"{taker} takes no argument `{argument.name}`"
        if meant := nearest_name(argument.name, accepts.keys() - given):
            missing = [name for name in missing if name != meant]
            found = BROKEN_CONTRACT.unknown(argument.span, message, argument.name, [meant], help="")
            report(replace(found, related=tuple(contract.related)))
            continue
        if missing:
            # One argument too many and one too few are a single misnamed one.
            meant = missing.pop(0)
            help = f"it needs `{meant}`: {advice.rename.format(name=meant, value=argument.value)}"
        else:
            help = f"it takes {listed(accepts) or 'no arguments'}; {advice.drop.format(name=argument.name)}"
        refuse(argument.span, message, help)
    if missing:
        refuse(contract.span, f"{taker} needs {listed(missing)}", advice.add.format(name=missing[0]))
    for argument in arguments:
        accepted = accepts.get(argument.name)
        if accepted and not fits(as_read(argument.type), accepted.type):
            message = f"{taker} takes `{argument.name}` as `{accepted.type}`, not `{argument.type}`"
            refuse(argument.span, message, f"pass a value of type `{accepted.type}`")
