"""What a number, text, list or map literal means, given its *hint*: the type expected of it, or standing beside it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from pipec_grammar.diagnostic import Code, Diagnostic, Edit, Fix, Report, listed, nearest_name
from pipec_grammar.errors import MAX_DEPTH, too_deep
from pipec_grammar.expression import Call, Conditional, Expression, ListLiteral, Literal, LongList, MapLiteral, Name
from pipec_grammar.source import Span
from pipec_model.values.cel.messages import not_a_choice
from pipec_model.values.cel.times import READERS
from pipec_model.values.codes import UNKNOWN_NAME, WRONG_TYPE
from pipec_model.values.times import Duration, Time
from pipec_model.values.types import (
    FLOAT,
    INT,
    JSON,
    NULL,
    TEXT,
    TIME,
    UNKNOWN,
    Choice,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Type,
    accepts,
    element_type,
    required,
    without_shapes,
)

# An expression's type, and its tree as it is to be evaluated.
Typed = tuple[Type, Expression]


class Checker(Protocol):
    """Checks the expressions inside a literal."""

    @property
    def report(self) -> Report: ...
    def shape(self, fields: Mapping[str, Type], element: Type) -> MapOf: ...
    def expect(self, node: Expression, expected: Type) -> Typed: ...
    @property
    def names(self) -> Mapping[str, Type]: ...
    def infer(self, node: Expression, hint: Type | None = None) -> Typed: ...
    def field(self, owner: Type, name: str, span: Span) -> Type: ...
    def refuse(self, node: Expression, diagnostic: Diagnostic) -> Typed: ...


def elements(checker: Checker, nodes: Sequence[Expression], hint: Type | None) -> tuple[Type, tuple[Expression, ...]]:
    """The elements of a list, and the type that holds them all."""
    element, typed = _typed_elements(checker, nodes, hint, ListOf)
    return element, tuple(tree for _, tree in typed)


def _typed_elements(
    checker: Checker, nodes: Sequence[Expression], hint: Type | None, container: type[ListOf | MapOf]
) -> tuple[Type, list[Typed]]:
    expected = hint.element if isinstance(hint, container) else hint if hint in (JSON, UNKNOWN) else None
    typed = [checker.expect(each, expected) if expected else checker.infer(each) for each in nodes]
    if expected is None and {required(found) for found, _ in typed} - {NULL} == {INT, FLOAT}:
        typed = [as_float(tree) or (found, tree) for found, tree in typed]
    if container is ListOf:
        typed = beside_choices(typed)
    element = element_type([found for found, _ in typed])
    if expected and (element == JSON or not accepts(expected, element)):
        element = expected
    if nodes and _depth(element) >= MAX_DEPTH:
        # A macro's variable can bring the depth of one literal into the next.
        element, _ = checker.refuse(nodes[0], too_deep(nodes[0].span).diagnostic)
    return element, typed


def as_long_list(checker: Checker, node: LongList, hint: Type | None) -> Typed:
    """One element of each kind is checked for all. Only where text must be a choice or a time does each text count."""
    wanted = required(hint.element) if isinstance(hint, ListOf) else None
    by_value = isinstance(wanted, Choice) or wanted in READERS
    samples = {value if by_value and type(value) is str else type(value): value for value in node.values}
    element, trees = elements(checker, [Literal(node.span, value) for value in samples.values()], hint)
    checked: dict[object, Expression] = dict(zip(samples, trees, strict=True))
    if any(isinstance(tree, Call) for tree in trees):
        return ListOf(element), ListLiteral(
            node.span, tuple(checked.get(each) or checked[type(each)] for each in node.values)
        )
    if isinstance(whole := checked.get(int), Literal) and type(whole.value) is float:
        node = LongList(node.span, tuple(float(each) if type(each) is int else each for each in node.values))
    return ListOf(element), node


def as_map(checker: Checker, node: MapLiteral, hint: Type | None) -> Typed:
    if bare := [key for key, _ in node.entries if isinstance(key, Name) and key.text not in checker.names]:
        return checker.refuse(node, _unquoted(UNKNOWN_NAME, f"there is no `{bare[0].text}` here", bare[0], bare))
    keys = [
        checker.expect(key, Nullable(TEXT)) if isinstance(hint, MapOf) else checker.infer(key)
        for key, _ in node.entries
    ]
    _refuse_repeats(checker, node)
    element, values = _typed_elements(checker, [value for _, value in node.entries], hint, MapOf)
    tree = MapLiteral(node.span, tuple(zip((key for _, key in keys), (tree for _, tree in values), strict=True)))
    names = [key.value for key, _ in node.entries if isinstance(key, Literal) and isinstance(key.value, str)]
    if len(names) == len(keys):
        return checker.shape(dict(zip(names, (found for found, _ in values), strict=True)), element), tree
    # CEL allows other keys, but a `Map` has only text.
    return (MapOf(element) if all(accepts(Nullable(TEXT), found) for found, _ in keys) else JSON), tree


def as_record(checker: Checker, node: MapLiteral, record: Record) -> Typed:
    _refuse_repeats(checker, node)
    entries = []
    written = {key.value for key, _ in node.entries if isinstance(key, Literal)}
    absent = [name for name in record.fields if name not in written]
    missing = [name for name, field in record.fields.items() if field.is_required and field.type != UNKNOWN]
    for key, value in node.entries:
        if not (isinstance(key, Literal) and isinstance(key.value, str)):
            message = f"the fields of `{record}` are named by constant text"
            bare = [each for each, _ in node.entries if isinstance(each, Name)]
            return checker.refuse(node, _unquoted(WRONG_TYPE, message, key, bare))
        meant = key.value if key.value in record.fields else nearest_name(key.value, absent)
        if meant is None:
            # An undeclared field is dropped, here as wherever data enters.
            checker.infer(value, JSON)
            continue
        entries.append((key, checker.expect(value, checker.field(record, key.value, key.span))[1]))
        # A misspelt field is one mistake, not also a missing one.
        missing = [name for name in missing if name != meant]
    if missing:
        help = f'add `"{missing[0]}": …`'
        return checker.refuse(node, WRONG_TYPE.at(node.span, f"`{record}` also needs {listed(missing)}", help=help))
    return record, MapLiteral(node.span, tuple(entries))


def _unquoted(code: Code, message: str, key: Expression, bare: list[Name]) -> Diagnostic:
    """One message for all the keys of a map that are written as in JavaScript."""
    help = f'write each name in quotes, as in `{{"{bare[0].text if bare else "name"}": …}}`'
    edits = tuple(Edit(each.span, f'"{each.text}"') for each in bare)
    return code.at(key.span, message, help=help, fix=Fix("Put the names in quotes", edits) if edits else None)


def side_by_side(
    left: tuple[Checker, Expression], right: tuple[Checker, Expression], hint: Type | None
) -> tuple[Typed, Typed]:
    """Two operands or branches, each in its scope. A literal comes second, and takes the other's type as its hint."""
    swapped = takes_hint(left[1]) and not takes_hint(right[1])
    (first_scope, first_node), (second_scope, second_node) = (right, left) if swapped else (left, right)
    first = first_scope.infer(first_node, hint)
    beside = without_shapes(required(first[0]))
    if hint in (None, JSON) and takes_hint(second_node) and (beside == FLOAT or not takes_hint(first_node)):
        hint = beside if beside == FLOAT else hint or beside
    second = second_scope.infer(second_node, hint)
    return (second, first) if swapped else (first, second)


def takes_hint(node: Expression) -> bool:
    """Whether a hint can change what the expression means."""
    if isinstance(node, Conditional):
        return takes_hint(node.then) and takes_hint(node.otherwise)
    return isinstance(node, ListLiteral | LongList | MapLiteral) or (
        isinstance(node, Literal) and type(node.value) is int
    )


def as_text(checker: Checker, node: Literal, text: str, hint: Type | None) -> Typed:
    """Where a choice, a `Time` or a `Duration` is expected, text that is written out must be one."""
    if isinstance(hint, Choice):
        return (hint, node) if text in hint.choices else checker.refuse(node, not_a_choice(node.span, text, hint))
    if hint is None or hint not in READERS:
        return TEXT, node
    try:
        (Time if hint == TIME else Duration).parse(text)
    except ValueError as error:
        problem, _, help = str(error).rpartition("; ") if "; " in str(error) else (str(error), "", "correct it")
        return checker.refuse(node, WRONG_TYPE.at(node.span, problem, help=help))
    return hint, Call(node.span, None, Name(node.span, READERS[hint]), (node,))


def beside_choices(alternatives: list[Typed]) -> list[Typed]:
    """Text that is written out beside a value of a choice type has that type too, if it is one of the choices."""
    choice = next((each for found, _ in alternatives if isinstance(each := required(found), Choice)), None)
    if choice is None:
        return alternatives
    return [
        (choice if isinstance(tree, Literal) and tree.value in choice.choices else found, tree)
        for found, tree in alternatives
    ]


def as_float(node: Expression) -> Typed | None:
    if isinstance(node, Literal) and type(node.value) is int:
        return FLOAT, Literal(node.span, float(node.value))
    return None


def _refuse_repeats(checker: Checker, node: MapLiteral) -> None:
    seen: dict[object, Literal] = {}
    for key, _ in node.entries:
        if isinstance(key, Literal) and seen.setdefault(key.value, key) is not key:
            checker.report(WRONG_TYPE.at(key.span, "this key clashes with an earlier one", help="remove one of them"))


def _depth(type: Type) -> int:
    depth = 1
    while isinstance(container := required(type), ListOf | MapOf):
        type, depth = container.element, depth + 1
    return depth
