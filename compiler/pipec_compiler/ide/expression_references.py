"""The mentions inside expressions and templates."""

from collections.abc import Callable, Iterator

from pipec_compiler.ide import symbols
from pipec_compiler.ide.scopes import Scopes, ports_of, type_of, types_of, with_variable
from pipec_compiler.ide.symbols import Mention, Names, typed
from pipec_grammar.expression import Call, Conditional, Expression, Index, Literal, MapLiteral, Name, Select
from pipec_grammar.source import Span
from pipec_model.values.cel.functions import macro_variable, resolve_call
from pipec_model.values.cel.matching import field_type, item_type
from pipec_model.values.cel.paths import parts_of
from pipec_model.values.types import JSON, Type

_READ_WHOLE = "`{}` is read as a whole here, so its names are data"


def in_expression(node: Expression | None, names: Names, scopes: Scopes) -> Iterator[Mention]:
    match node:
        case Name(span, name) if name in names:
            yield Mention(span, names[name])
            yield from _read_whole(span, names[name].type, scopes)
            outputs = {port: each for port, each in ports_of(name, names).items() if each.kind == "output"}
            if len(outputs) > 1:
                yield from blocking(span, outputs, _READ_WHOLE.format(name))
        case Select(_, Name(_, owner) as operand, Name(span, name)) | Index(
            _, Name(_, owner) as operand, Literal(span, str(name))
        ) if f"{owner}.{name}" in names:
            yield Mention(operand.span, names[owner])
            yield spelled(span, names[f"{owner}.{name}"])
        case Select(_, operand, Name(span, name)) | Index(_, operand, Literal(span, str(name))):
            if isinstance(operand, Name) and operand.text in names:
                yield Mention(operand.span, names[operand.text])
            else:
                yield from in_expression(operand, names, scopes)
            yield from _member(type_of(operand, names), name, span, scopes)
        case Call(_, target, function, arguments):
            variable = macro_variable(node)
            if symbol := symbols.function(resolve_call(node)[0]):
                yield Mention(function.span, symbol)
            yield from in_expression(target, names, scopes)
            if variable and target:
                item = typed("variable", variable, item_type(type_of(target, names)) or JSON, span=arguments[0].span)
                names = with_variable(item, names)
            for argument in arguments:
                yield from in_expression(argument, names, scopes)
        case None:
            return
        case _:
            for part in parts_of(node):
                yield from in_expression(part, names, scopes)


def in_template(text: str, locate: Callable[[int, int], Span], names: Names, scopes: Scopes) -> Iterator[Mention]:
    from pipec_model.values.jinja.check import names_used

    for owner, name, span, whole in names_used(text, types_of(names), locate):
        if owner is not None:
            yield from _member(owner, name, span, scopes)
            continue
        yield Mention(span, names[name])
        if whole:
            yield from _read_whole(span, names[name].type, scopes)


def in_result(node: Expression, outputs: Names) -> Iterator[Mention]:
    """The keys by which an expression gives named outputs."""
    if isinstance(node, Conditional):
        yield from in_result(node.then, outputs)
        yield from in_result(node.otherwise, outputs)
    elif isinstance(node, MapLiteral):
        for key, _ in node.entries:
            if isinstance(key, Literal) and isinstance(key.value, str) and key.value in outputs:
                yield spelled(key.span, outputs[key.value])
    else:
        yield from blocking(node.span, outputs, "this value gives it by name; write the result as a map literal first")


def blocking(span: Span, names: Names, obstacle: str) -> Iterator[Mention]:
    return (Mention(span, symbol, written=False, obstacle=obstacle) for symbol in names.values())


def _member(owner: Type, name: str, span: Span, scopes: Scopes) -> Iterator[Mention]:
    if symbol := scopes.members(owner).get(name):
        yield spelled(span, symbol)
    elif type := field_type(owner, name):
        yield Mention(span, typed("field", name, type))


def spelled(span: Span, symbol: symbols.Symbol) -> Mention:
    """A name as it stands, or inside quotes."""
    at = span.text.rfind(symbol.name)
    if at < 0:
        return Mention(span, symbol, around=('"', '"'))
    return Mention(span.source.span(span.start + at, span.start + at + len(symbol.name)), symbol)


def _read_whole(span: Span, type: Type | None, scopes: Scopes) -> Iterator[Mention]:
    """Where `state` or a callee's outputs are one value, their names have become data."""
    members = {name: symbol for name, symbol in scopes.members(type).items() if symbol.kind != "field"}
    return blocking(span, members, _READ_WHOLE.format(span.text))
