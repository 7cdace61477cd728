"""Check the names and types of a CEL expression.

Types flow both ways. Most come up from the operands, but a literal takes its meaning from a *hint*: the type that is
expected of it, or that stands beside it. The evaluator knows no types, so what they decide is written into the tree:
`1` becomes `1.0`, `has` of an optional field becomes a test for null, and a sum of Floats is a Float even when empty.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from pipec_grammar.diagnostic import Diagnostic, listed, nearest_name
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
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse
from pipec_model.values.cel import mistakes
from pipec_model.values.cel.functions import ARITHMETIC, FUNCTIONS, macro_variable, resolve_call
from pipec_model.values.cel.matching import accepts, as_read, common_type, element_type, field_type, result_type
from pipec_model.values.cel.paths import known_present, paths_read
from pipec_model.values.cel.strings import pattern
from pipec_model.values.codes import INVALID_TEXT, WRONG_TYPE
from pipec_model.values.reads import reads_of
from pipec_model.values.types import (
    BOOL,
    FLOAT,
    INT,
    JSON,
    NULL,
    TEXT,
    UNKNOWN,
    ListOf,
    MapOf,
    Nullable,
    Record,
    Type,
    required,
)
from pipec_model.values.work import ExpressionError


class Checked(Struct, frozen=True):
    """`text` is what to evaluate. `type` is `UNKNOWN` if a mistake was reported."""

    type: Type
    text: str
    reads: frozenset[str]


def check_expression(
    expression: Expression, names: Mapping[str, Type], expected: Type | None, report: Callable[[Diagnostic], None]
) -> Checked:
    found: list[Diagnostic] = []
    checker = _Checker(names, frozenset(), found.append)
    type, tree = checker.expect(expression, as_read(expected)) if expected else checker.infer(expression)
    for diagnostic in found:
        report(diagnostic)
    return Checked(UNKNOWN if found else type, unparse(tree), reads_of(paths_read(expression)))


_Typed = tuple[Type, Expression]
_LITERAL_TYPES: dict[type, Type] = {bool: BOOL, int: INT, float: FLOAT, str: TEXT, type(None): NULL}


class _Checker(Struct, frozen=True):
    """One scope: its names, and the text of the expressions that are known not to be null in it."""

    names: Mapping[str, Type]
    present: frozenset[str]
    report: Callable[[Diagnostic], None]

    def expect(self, node: Expression, expected: Type) -> _Typed:
        if isinstance(node, Conditional):
            return self._conditional(node, expected, strict=True)
        found, tree = self.infer(node, required(expected))
        if accepts(expected, found):
            return found, tree
        return self._refuse(node, mistakes.wrong_type(node.span, expected, found))

    def infer(self, node: Expression, hint: Type | None = None) -> _Typed:
        match node:
            case Literal(_, value):
                return (_as_float(node) if hint == FLOAT else None) or (_LITERAL_TYPES[type(value)], node)
            case Name(span, name):
                if name not in self.names:
                    return self._refuse(node, mistakes.unknown_name(span, name, self.names))
                return self._narrowed(as_read(self.names[name]), node)
            case Select(_, operand, field):
                owner, operand = self.infer(operand)
                return self._narrowed(self._field(owner, field.text, field.span), replace(node, operand=operand))
            case Index():
                return self._index(node)
            case Unary(span, operator, operand):
                found, operand = self.infer(operand)
                return self._result(span, operator, [found]), replace(node, operand=operand)
            case Binary(_, "&&" | "||" as operator, left, right):
                _, left = self._test(left)
                _, right = self._given(left, operator == "&&")._test(right)
                return BOOL, replace(node, left=left, right=right)
            case Binary():
                return self._binary(node, hint)
            case Conditional():
                return self._conditional(node, hint, strict=False)
            case ListLiteral(span, elements):
                element, trees = self._elements(elements, hint.element if isinstance(hint, ListOf) else None, hint)
                return ListOf(element), ListLiteral(span, trees)
            case MapLiteral():
                # The values of a map are often unrelated, so by default each keeps its own type.
                return self._record(node, hint) if isinstance(hint, Record) else self._map(node, hint or JSON)
            case Call(_, None, Name(_, "has"), (Select() as selection,)):
                return self._has(node, selection)
            case Call():
                variable = macro_variable(node)
                return self._macro(node, variable, hint) if variable else self._call(node)

    def _refuse(self, node: Expression, diagnostic: Diagnostic) -> _Typed:
        self.report(diagnostic)
        return UNKNOWN, node

    def _test(self, node: Expression) -> _Typed:
        found, tree = self.infer(node)
        if accepts(BOOL, required(found)):
            return BOOL, tree
        return self._refuse(node, mistakes.wrong_type(node.span, BOOL, found))

    def _given(self, test: Expression, outcome: bool) -> "_Checker":
        return replace(self, present=self.present | known_present(test, outcome))

    def _narrowed(self, found: Type, tree: Expression) -> _Typed:
        return (found.inner if isinstance(found, Nullable) and unparse(tree) in self.present else found), tree

    def _result(self, span: Span, name: str, operands: Sequence[Type]) -> Type:
        result = result_type(name, operands)
        if result is None:
            self.report(mistakes.no_signature(span, name, operands))
        return result or UNKNOWN

    def _field(self, owner: Type, name: str, span: Span) -> Type:
        if found := field_type(owner, name):
            return found
        self.report(mistakes.unknown_field(span, name, required(owner)))
        return UNKNOWN

    def _index(self, node: Index) -> _Typed:
        # A literal that is indexed is a table, whose values are alike.
        operand = node.operand
        owner, operand = self._map(operand, None) if isinstance(operand, MapLiteral) else self.infer(operand)
        container = required(owner)
        if isinstance(container, ListOf | MapOf | Record):
            key, index = self.expect(node.index, Nullable(INT if isinstance(container, ListOf) else TEXT))
        else:
            key, index = self.infer(node.index)
        if isinstance(container, Record) and isinstance(index, Literal) and isinstance(index.value, str):
            found = self._field(owner, index.value, index.span)
        else:
            found = self._result(node.span, "[]", [owner, key])
        return self._narrowed(found, Index(node.span, operand, index))

    def _binary(self, node: Binary, hint: Type | None) -> _Typed:
        if node.operator in ARITHMETIC:
            (first, left), (second, right) = _side_by_side(
                (self, node.left), (self, node.right), hint if isinstance(hint, ListOf) else None
            )
        else:
            (first, left), (second, right) = self.infer(node.left), self.infer(node.right)
        if (
            node.operator == "in"
            and isinstance(required(second), MapOf | Record)
            and not accepts(Nullable(TEXT), first)
        ):
            return self._refuse(node, mistakes.wrong_type(left.span, TEXT, first))
        result = self._result(node.span, node.operator, [first, second])
        # Beside Json, only the run shows whether a whole-number literal is an Int or a Float.
        may_be_float = node.operator in ARITHMETIC and JSON in (required(first), required(second))
        if result == INT and may_be_float and (isinstance(left, Literal) or isinstance(right, Literal)):
            result = JSON
        if result == FLOAT and may_be_float:
            left, right = _json_as_float(first, left), _json_as_float(second, right)
        return result, replace(node, left=left, right=right)

    def _conditional(self, node: Conditional, hint: Type | None, *, strict: bool) -> _Typed:
        _, condition = self._test(node.condition)
        yes, no = self._given(condition, True), self._given(condition, False)
        if strict and hint and required(hint) not in (JSON, UNKNOWN):
            (first, then), (second, otherwise) = yes.expect(node.then, hint), no.expect(node.otherwise, hint)
        else:
            (first, then), (second, otherwise) = _side_by_side((yes, node.then), (no, node.otherwise), hint)
        result = common_type(first, second) or (hint if strict or hint in (JSON, UNKNOWN) else None)
        if result is None:
            message = f"one branch is `{first}` and the other is `{second}`"
            help = "give both the same type, or wrap one in `dyn(…)` to get Json"
            return self._refuse(node, WRONG_TYPE.at(node.span, message, help=help))
        return result, Conditional(node.span, condition, then, otherwise)

    def _elements(
        self, nodes: Sequence[Expression], expected: Type | None, hint: Type | None
    ) -> tuple[Type, tuple[Expression, ...]]:
        """The elements of a list or map literal, and the type that holds them all."""
        expected = expected or (hint if hint in (JSON, UNKNOWN) else None)
        typed = [self.expect(each, expected) if expected else self.infer(each) for each in nodes]
        if expected is None and {required(found) for found, _ in typed} - {NULL} == {INT, FLOAT}:
            typed = [_as_float(tree) or (found, tree) for found, tree in typed]
        element = element_type([found for found, _ in typed])
        if expected and (element == JSON or not accepts(expected, element)):
            element = expected
        return element, tuple(tree for _, tree in typed)

    def _map(self, node: MapLiteral, hint: Type | None) -> _Typed:
        expected = hint.element if isinstance(hint, MapOf) else None
        keys = [self.expect(key, Nullable(TEXT)) if expected else self.infer(key) for key, _ in node.entries]
        self._refuse_repeats(node)
        element, values = self._elements([value for _, value in node.entries], expected, hint)
        tree = MapLiteral(node.span, tuple(zip((key for _, key in keys), values, strict=True)))
        # CEL allows other keys, but a `Map` has only text.
        return (MapOf(element) if all(accepts(Nullable(TEXT), found) for found, _ in keys) else JSON), tree

    def _record(self, node: MapLiteral, record: Record) -> _Typed:
        self._refuse_repeats(node)
        entries = []
        written = {key.value for key, _ in node.entries if isinstance(key, Literal)}
        absent = [name for name in record.fields if name not in written]
        missing = [name for name, field in record.fields.items() if _is_needed(field.type, field.default)]
        for key, value in node.entries:
            if not (isinstance(key, Literal) and isinstance(key.value, str)):
                name = key.text if isinstance(key, Name) else next(iter(record.fields), "name")
                help = f'write each name in quotes, as in `{{"{name}": …}}`'
                message = f"the fields of `{record}` are named by constant text"
                return self._refuse(node, WRONG_TYPE.at(key.span, message, help=help))
            meant = key.value if key.value in record.fields else nearest_name(key.value, absent)
            if meant is None:
                # An undeclared field is dropped, here as wherever data enters.
                self.infer(value, JSON)
                continue
            entries.append((key, self.expect(value, self._field(record, key.value, key.span))[1]))
            # A misspelt field is one mistake, not also a missing one.
            missing = [name for name in missing if name != meant]
        if missing:
            help = f'add `"{missing[0]}": …`'
            return self._refuse(node, WRONG_TYPE.at(node.span, f"`{record}` also needs {listed(missing)}", help=help))
        return record, MapLiteral(node.span, tuple(entries))

    def _refuse_repeats(self, node: MapLiteral) -> None:
        seen: dict[object, Literal] = {}
        for key, _ in node.entries:
            if isinstance(key, Literal) and seen.setdefault(key.value, key) is not key:
                self.report(WRONG_TYPE.at(key.span, "this key clashes with an earlier one", help="remove one of them"))

    def _has(self, node: Call, selection: Select) -> _Typed:
        owner, operand = self.infer(selection.operand)
        found = self._field(owner, selection.field.text, selection.field.span)
        selection = replace(selection, operand=operand)
        if isinstance(required(owner), Record) and isinstance(found, Nullable):
            return BOOL, Binary(node.span, "!=", selection, Literal(node.span, None))
        return BOOL, replace(node, arguments=(selection,))

    def _macro(self, node: Call, variable: str, hint: Type | None) -> _Typed:
        name, (target, binder, *body) = node.function.text, resolve_call(node)[1]
        source, target = self.infer(target, hint if name == "filter" and _is_literal(target) else None)
        item = self._item(source, name, target.span)
        # What was known of an outer variable of the same name says nothing of this one.
        present = frozenset(text for text in self.present if not re.search(rf"(?<![\w.]){variable}\b", text))
        inner = _Checker({**self.names, variable: item}, present, self.report)
        transform = body.pop() if name == "map" else None
        if body:
            body = [inner._test(body[0])[1]]
            inner = inner._given(body[0], True)
        result: Type = ListOf(inner.infer(binder)[0]) if name == "filter" else BOOL
        if transform:
            element, trees = inner._elements([transform], hint.element if isinstance(hint, ListOf) else None, hint)
            result, body = ListOf(element), [*body, *trees]
        return result, replace(node, target=target, arguments=(binder, *body))

    def _item(self, source: Type, macro: str, span: Span) -> Type:
        match required(source):
            case ListOf(element):
                return element
            case MapOf() | Record():
                return TEXT
            case other if other in (JSON, UNKNOWN):
                return other
        message = f"`{macro}` needs a list or a map, but this is `{source}`"
        self.report(WRONG_TYPE.at(span, message, help="make a list first, as with `[…]`, `split` or `lists.range`"))
        return UNKNOWN

    def _call(self, node: Call) -> _Typed:
        name, operands = resolve_call(node)
        if name not in FUNCTIONS:
            # Its arguments may use a variable that the intended macro would bind, so they go unchecked.
            if node.target and not (isinstance(node.target, Name) and node.target.text in ("lists", "strings")):
                self.infer(node.target)
            return self._refuse(node, mistakes.unknown_function(node))
        # The values for `format` keep their own types, as in any list of Json.
        typed = [self.infer(each, JSON if name == ".format" else None) for each in operands]
        result = self._result(node.span, name, [found for found, _ in typed])
        trees = tuple(tree for _, tree in typed)
        if node.function.text == "matches" and result == BOOL:
            self._check_pattern(trees[1])
        tree = replace(node, target=trees[0], arguments=trees[1:]) if name[0] == "." else replace(node, arguments=trees)
        if name == ".sum" and result == FLOAT:
            tree = Call(node.span, None, Name(node.span, "double"), (tree,))
        return result, tree

    def _check_pattern(self, node: Expression) -> None:
        if isinstance(node, Literal) and isinstance(node.value, str):
            try:
                pattern(node.value)
            except ExpressionError as error:
                help = "patterns are RE2, which has no look-around or back-references"
                self.report(INVALID_TEXT.at(node.span, error.message, help=help))


def _side_by_side(
    left: tuple[_Checker, Expression], right: tuple[_Checker, Expression], hint: Type | None
) -> tuple[_Typed, _Typed]:
    """Two operands or branches, each in its scope. A literal comes second, and takes the other's type as its hint."""
    swapped = _is_literal(left[1]) and not _is_literal(right[1])
    (first_scope, first_node), (second_scope, second_node) = (right, left) if swapped else (left, right)
    first = first_scope.infer(first_node, hint)
    beside = required(first[0])
    if hint in (None, JSON) and _is_literal(second_node) and (beside == FLOAT or not _is_literal(first_node)):
        hint = beside if beside == FLOAT else hint or beside
    second = second_scope.infer(second_node, hint)
    return (second, first) if swapped else (first, second)


def _is_literal(node: Expression) -> bool:
    """Whether a hint can change what the expression means."""
    if isinstance(node, Conditional):
        return _is_literal(node.then) and _is_literal(node.otherwise)
    return isinstance(node, ListLiteral | MapLiteral) or (isinstance(node, Literal) and type(node.value) is int)


def _as_float(node: Expression) -> _Typed | None:
    if isinstance(node, Literal) and type(node.value) is int:
        return FLOAT, Literal(node.span, float(node.value))
    return None


def _json_as_float(found: Type, node: Expression) -> Expression:
    """JSON does not tell 10 from 10.0. Multiplying first refuses text, which `double` alone would read."""
    if required(found) != JSON:
        return node
    number = Binary(node.span, "*", node, Literal(node.span, 1))
    return Call(node.span, None, Name(node.span, "double"), (number,))


def _is_needed(type: Type, default: object) -> bool:
    return default is UNSET and not isinstance(type, Nullable) and type != UNKNOWN
