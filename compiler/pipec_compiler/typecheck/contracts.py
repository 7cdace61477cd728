"""The arguments that an action receives, and whether its stage, function or callee takes them."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import UNSET, Struct

from pipec_compiler import ir
from pipec_compiler.resolve import Namespace
from pipec_compiler.typecheck.context import Context, Scope, as_read
from pipec_grammar import syntax
from pipec_grammar.diagnostic import Code, Label, listed
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.values.types import DIR, FILE, JSON, TEXT, UNKNOWN, Field, Nullable, fits

UNKNOWN_STAGE = Code("S0006", "stage.unknown")
BROKEN_CONTRACT = Code("S0007", "stage.contract")


class Contract(Struct, frozen=True):
    """What `taker`, which is named at `span`, accepts. An `open` one takes arguments of other names too."""

    taker: str
    span: Span
    accepts: Mapping[str, Field]
    open: bool = False
    related: tuple[Label, ...] = ()


def check_arguments(
    written: syntax.Arguments, scope: Scope, contract: Contract | None = None, reserved: tuple[str, ...] = ()
) -> tuple[ir.Argument, ...]:
    """Every parameter of the task, or exactly what its `with` lists."""
    parameters = scope.node.parameters
    if written is None:
        arguments = [ir.Argument(name, port.span, port.type, name) for name, port in parameters.items()]
    else:
        names = Namespace("an argument", scope.context.report, reserved, read=True)
        arguments = [_argument(each, scope, contract) for each in written if names.declare(each.name)]
    if contract and scope.node.sound and (written is None or len(arguments) == len(written)):
        _check_contract(arguments, contract, written is not None, scope.context)
    return tuple(arguments)


def is_required(field: Field) -> bool:
    return field.default is UNSET and not isinstance(field.type, Nullable)


def unmatched(
    given: Collection[str], accepts: Mapping[str, Field], open: bool
) -> tuple[dict[str, str | None], list[str]]:
    """Each argument too many, with the one that it may be meant for, and those that are missing besides."""
    missing = (name for name, field in accepts.items() if name not in given and is_required(field))
    # One argument too many and one too few are a single misnamed one.
    surplus = {name: next(missing, None) for name in given if name not in accepts and not open}
    return surplus, list(missing)


def _argument(written: syntax.Argument, scope: Scope, contract: Contract | None) -> ir.Argument:
    name, value = written.name, written.value
    accepted = contract.accepts.get(name.text) if contract else None
    expected = accepted.type if accepted and accepted.type not in (JSON, UNKNOWN) else None
    parameter = scope.node.parameters.get(value.text) if isinstance(value, Name) else None
    # Between a path and text only an expression converts, so there a bare parameter is taken as one.
    if parameter and not (expected and {parameter.type, expected} in ({TEXT, FILE}, {TEXT, DIR})):
        return ir.Argument(name.text, name.span, parameter.type, parameter.name)
    checked = scope.check(value, expected)
    return ir.Argument(name.text, name.span, expected or checked.type, checked.text, computed=True)


def _check_contract(arguments: Sequence[ir.Argument], contract: Contract, has_with: bool, context: Context) -> None:
    taker, accepts = contract.taker, contract.accepts
    given = {argument.name: argument for argument in arguments}
    surplus, missing = unmatched(given, accepts, contract.open)

    def report(span: Span, message: str, help: str) -> None:
        context.report(BROKEN_CONTRACT.at(span, message, help=help, related=contract.related))

    for name, meant in surplus.items():
        argument = given[name]
        if meant:
            help = f"it needs `{meant}`: pass that, as in `with {meant} = {argument.value}`"
        else:
            remedy = f"remove `{argument.name}`" if has_with else "list what to pass, using `with`"
            help = f"it takes {listed(accepts) or 'no arguments'}; {remedy}"
        report(argument.span, f"{taker} takes no argument `{argument.name}`", help)
    if missing:
        help = f"add `{missing[0]} = …` to the `with`" if has_with else "declare it as a parameter, or use `with`"
        report(contract.span, f"{taker} needs {listed(missing)}", help)
    for argument in arguments:
        accepted = accepts.get(argument.name)
        if accepted and not fits(as_read(argument.type), accepted.type):
            message = f"{taker} takes `{argument.name}` as `{accepted.type}`, not `{argument.type}`"
            report(argument.span, message, f"pass a value of type `{accepted.type}`")
