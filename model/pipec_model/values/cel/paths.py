"""The variables and fields that an expression names, and which of them a test shows not to be null."""

from collections.abc import Callable

from msgspec.structs import replace

from pipec_grammar.expression import (
    Binary,
    Call,
    Conditional,
    Expression,
    Index,
    ListLiteral,
    Literal,
    MapLiteral,
    Name,
    Select,
    Unary,
)
from pipec_grammar.unparse import unparse
from pipec_model.values.cel.functions import macro_variable, resolve_call
from pipec_model.values.reads import FieldPath


def path_of(expression: Expression) -> FieldPath:
    """("a", "b") for `a.b` or `a["b"]`, and () for what is not a name and its fields."""
    match expression:
        case Name(_, name):
            return (name,)
        case Select(_, operand, Name(_, field)) | Index(_, operand, Literal(_, str(field))):
            start = path_of(operand)
            return (*start, field) if start else ()
    return ()


def paths_read(expression: Expression) -> list[FieldPath]:
    """The longest paths that start at a free variable, in written order."""
    found: dict[FieldPath, None] = {}
    pending: list[tuple[Expression, tuple[str, ...]]] = [(expression, ())]
    while pending:
        node, bound = pending.pop()
        if path := path_of(node):
            if path[0] not in bound:
                found[path] = None
        elif isinstance(node, Call) and node.target and (variable := macro_variable(node)):
            pending += [(each, (*bound, variable)) for each in reversed(node.arguments)]
            pending.append((node.target, bound))
        else:
            pending += [(each, bound) for each in reversed(parts_of(node))]
    return list(found)


def with_paths_replaced(
    node: Expression, change: Callable[[FieldPath, list[Expression]], Expression], bound: tuple[str, ...] = ()
) -> Expression:
    """`change` gets each path that `paths_read` finds, with the tree of each of its beginnings.

    In `has(a.b)` the path is `a`, since that asks about the last field and does not read it.
    """

    def inner(part: Expression) -> Expression:
        return with_paths_replaced(part, change, bound)

    if path := path_of(node):
        parts = [node]
        while isinstance(parts[-1], Select | Index):
            parts.append(parts[-1].operand)
        return node if path[0] in bound else change(path, parts[::-1])
    match node:
        case Call(_, None, Name(_, "has"), (Select() as selection,)):
            return replace(node, arguments=(replace(selection, operand=inner(selection.operand)),))
        case Call(_, target, _, arguments):
            inside = (*bound, variable) if (variable := macro_variable(node)) else bound
            # The `lists` of `lists.range` is part of the function's name.
            target = inner(target) if target and len(parts_of(node)) > len(arguments) else target
            return replace(
                node, target=target, arguments=tuple(with_paths_replaced(x, change, inside) for x in arguments)
            )
    return with_parts_replaced(node, inner)


def with_parts_replaced(node: Expression, inner: Callable[[Expression], Expression]) -> Expression:
    match node:
        case Call(_, target, _, arguments):
            return replace(node, target=target and inner(target), arguments=tuple(map(inner, arguments)))
        case Select() | Unary():
            return replace(node, operand=inner(node.operand))
        case Index(span, operand, index):
            return Index(span, inner(operand), inner(index))
        case Binary(span, operator, left, right):
            return Binary(span, operator, inner(left), inner(right))
        case Conditional(span, condition, then, otherwise):
            return Conditional(span, inner(condition), inner(then), inner(otherwise))
        case ListLiteral(span, elements):
            return ListLiteral(span, tuple(map(inner, elements)))
        case MapLiteral(span, entries):
            return MapLiteral(span, tuple((inner(key), inner(value)) for key, value in entries))
    return node


def with_start(parts: list[Expression], length: int, start: Expression) -> Expression:
    """A path's tree, with `start` in the place of its first `length` names."""
    for part in parts[length:]:
        assert isinstance(part, Select | Index)
        start = replace(part, operand=start)
    return start


def known_present(test: Expression, outcome: bool) -> frozenset[str]:
    """The canonical text of each expression that cannot be null when `test` has this outcome."""
    match test:
        case Unary(_, "!", operand):
            return known_present(operand, not outcome)
        case Binary(_, "&&" | "||" as operator, left, right):
            first, second = known_present(left, outcome), known_present(right, outcome)
            return first | second if outcome == (operator == "&&") else first & second
        case Binary(_, operator, Literal(_, None), other) | Binary(_, operator, other, Literal(_, None)):
            if operator == ("!=" if outcome else "=="):
                return frozenset([unparse(other)])
    return frozenset()


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Select(_, operand, _) | Unary(_, _, operand):
            return (operand,)
        case Index(_, left, right) | Binary(_, _, left, right):
            return left, right
        case Conditional(_, condition, then, otherwise):
            return condition, then, otherwise
        case Call():
            return resolve_call(expression)[1]
        case ListLiteral(_, elements):
            return elements
        case MapLiteral(_, entries):
            return tuple(side for entry in entries for side in entry)
    return ()
