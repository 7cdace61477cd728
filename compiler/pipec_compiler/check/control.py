"""Switches and loops."""

from pipec_compiler import ir
from pipec_compiler.check.context import Context, Scope
from pipec_compiler.check.headers import RESERVED_OUTPUTS, channel_among
from pipec_compiler.check.names import Fault, Namespace
from pipec_compiler.check.statements import without_repeats
from pipec_compiler.check.unreachable_cases import check_order
from pipec_grammar import syntax
from pipec_grammar.expression import Expression, Literal
from pipec_model.graph.nodes import DONE
from pipec_model.values.types import BOOL, INT, JSON, LOOP, UNKNOWN, Channel, ListOf, Type, fits, resolve_type


def check_cases(switch: ir.Switch, context: Context) -> None:
    names = Namespace("a case", context.report, RESERVED_OUTPUTS)
    for case in switch.written.cases:
        switch.sound &= names.declare(case.name)
        switch.cases.append((case.name, ""))


def check_conditions(switch: ir.Switch, context: Context) -> None:
    scope = Scope(switch, context)
    switch.cases = [(case.name, scope.check(case.condition, BOOL).text) for case in switch.written.cases]
    check_order(((case.name.span, case.condition) for case in switch.written.cases), "case", context.report)


def check_loop_ports(loop: ir.Loop, context: Context) -> None:
    written = loop.written
    parameters = list(loop.parameters.values())
    if channel := channel_among(parameters if loop.kind == "while" else parameters[1:]):
        help = "make it a list, or the first parameter of a `map`, `filter` or `foreach`"
        context.invalid(channel.span, f"`{loop.name}` cannot take the channel `{channel.name}` here", help)
        loop.sound = False
    first = parameters[0] if parameters else None
    declared = resolve_type(written.result, context.types, context.report) if written.result else None
    result: Type = INT
    if loop.kind == "while":
        loop.element = loop.end = first.type if first else None
        result = loop.element or INT
    else:
        loop.element = _element(first, loop, context)
    if loop.kind == "filter":
        loop.end, result = BOOL, ListOf(loop.element or UNKNOWN)
    elif loop.kind == "map":
        loop.end = _mapped(declared, written, context)
        result = UNKNOWN if loop.end == UNKNOWN else ListOf(loop.end)
    if written.result and declared and not fits(result, declared):
        message = f"this `{loop.kind}` gives `{result}`, not `{declared}`"
        context.invalid(written.result.span, message, f"write `-> {result}`, or leave the result out")
        result = UNKNOWN
    loop.outputs[DONE] = ir.Port(DONE, declared if declared and result != UNKNOWN else result, loop.span)


def check_loop_options(loop: ir.Loop, context: Context) -> None:
    for option in without_repeats(loop.written.statements, context):
        assert isinstance(option, syntax.Valued | syntax.Limit)
        _check_option(option, loop, context)


def count_fault(option: str, value: Expression | None) -> Fault | None:
    """Why `concurrency` or `limit` cannot be this. Only a literal is known before the run."""
    least = 0 if option == "limit" else 1
    if isinstance(value, Literal) and type(value.value) is int and value.value < least:
        return f"`{option}` must be at least {least}", "write a larger number"
    return None


def _element(items: ir.Port | None, loop: ir.Loop, context: Context) -> Type:
    type = items.type if items else None
    if isinstance(type, ListOf | Channel):
        return type.element
    if type and type in (JSON, UNKNOWN):
        return type
    context.invalid(
        items.span if items else loop.span,
        f"a `{loop.kind}` goes over its first parameter, " + (f"and `{type}` is no list" if items else "and has none"),
        "put a `List`, a channel or `Json` first"
        + context.advice(f", as in `{loop.kind} {loop.name}(items: List<Text>)`", " in `inputs`"),
    )
    loop.sound = False
    return UNKNOWN


def _mapped(declared: Type | None, written: syntax.Loop, context: Context) -> Type:
    if isinstance(declared, ListOf):
        return declared.element
    if declared != UNKNOWN:
        message = "a `map` must declare the list that it gives"
        help = f"write `-> List<{declared or 'T'}>` after its parameters, for what each pass brings to `end`"
        help = context.advice(help, 'add the type of the new elements, as in `"end": {"type": "Text"}`')
        context.invalid((written.result or written.name).span, message, help)
    return UNKNOWN


def _check_option(option: syntax.Valued | syntax.Limit, loop: ir.Loop, context: Context) -> None:
    keyword = option.keyword.text
    if (keyword == "concurrency") == (loop.kind == "while"):
        takes = "`condition` and `limit`" if loop.kind == "while" else "only `concurrency`"
        message = f"`{keyword}` does not apply to a `{loop.kind}`"
        context.invalid(option.keyword.span, message, f"remove it: a `{loop.kind}` takes {takes}")
        return
    scope = Scope(loop, context)
    if keyword == "condition":
        scope.names["loop"] = LOOP
        loop.condition = scope.text(option.value, BOOL)
        return
    if fault := count_fault(keyword, option.value):
        context.invalid(option.value.span, *fault)
    elif isinstance(option, syntax.Limit):
        loop.limit, loop.fail_at_limit = scope.text(option.value, INT), option.or_fail
    else:
        loop.concurrency = scope.text(option.value, INT)
