"""Check the names and types of a CEL expression.

Types flow both ways. Most come up from the operands, but a literal takes its meaning from a hint: see `literals`.
The evaluator knows no types, so what they decide is written into the tree: `1` becomes `1.0`, `has` of an optional
field becomes a test for null, a sum of Floats is a Float even when empty, and a `Time`, which is text as data, is
read with `timestamp` before anything works on it.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from pipec_grammar.diagnostic import Code, Diagnostic, Report, has_errors
from pipec_grammar.errors import too_deep
from pipec_grammar.expression import (
    Binary,
    Call,
    Conditional,
    Expression,
    Index,
    ListLiteral,
    Literal,
    LongList,
    MapLiteral,
    Name,
    Select,
    Unary,
)
from pipec_grammar.source import Span
from pipec_grammar.unparse import unparse
from pipec_model.values.cel import literals, messages
from pipec_model.values.cel.functions import ARITHMETIC, FUNCTIONS, KEYED_MACROS, ORDERED, macro_variable, resolve_call
from pipec_model.values.cel.literals import Typed, as_float, beside_choices, side_by_side, takes_hint
from pipec_model.values.cel.matching import field_type, item_type, result_type
from pipec_model.values.cel.operands import check_call, check_comparison
from pipec_model.values.cel.paths import known_present, paths_read
from pipec_model.values.cel.times import READERS
from pipec_model.values.codes import WRONG_TYPE
from pipec_model.values.reads import reads_of
from pipec_model.values.types import (
    BOOL,
    DURATION,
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
    Shape,
    Type,
    accepts,
    as_read,
    common_type,
    nullable,
    required,
    shape,
    without_shapes,
)

ENTRY_TYPE = Code("S0015", "expression.entry_type", "warning")


class Checked(Struct, frozen=True):
    """`text` is what to evaluate. `type` is `UNKNOWN` if a mistake was reported."""

    type: Type
    text: str
    reads: frozenset[str]


def check_expression(
    expression: Expression,
    names: Mapping[str, Type],
    expected: Type | None,
    report: Report,
    present: frozenset[str] = frozenset(),
) -> Checked:
    """`present` holds the text of the expressions that are known not to be null."""
    result = _check(expression, names, expected, present, _Notes(makes_shapes=True))
    if result.notes.made_shape and result.notes.read_shape and not result.notes.met_time:
        result = _as_first_released(result, _check(expression, names, expected, present, _Notes(makes_shapes=False)))
    for diagnostic in result.found:
        report(diagnostic)
    return Checked(UNKNOWN if has_errors(result.found) else result.type, result.text, reads_of(paths_read(expression)))


class _Notes(Struct):
    """What one check of a whole expression does with map literals, and has come across."""

    makes_shapes: bool
    made_shape: bool = False
    read_shape: bool = False
    met_time: bool = False


class _Result(Struct):
    type: Type
    text: str
    found: list[Diagnostic]
    notes: _Notes


def _check(
    expression: Expression, names: Mapping[str, Type], expected: Type | None, present: frozenset[str], notes: _Notes
) -> _Result:
    found: list[Diagnostic] = []
    checker = Checker(names, present, found.append, notes)
    try:
        type, tree = checker.expect(expression, as_read(expected)) if expected else checker.infer(expression)
        return _Result(type, unparse(tree), found, notes)
    except RecursionError:  # The depths of an expression and of its types add up.
        return _Result(UNKNOWN, expression.span.text, [too_deep(expression.span).diagnostic], notes)


def _as_first_released(exact: _Result, loose: _Result) -> _Result:
    """Version 0.1 knew only one type for all the entries of a map literal, often `Json`.

    What it accepted stays valid, with a warning, and keeps its text, which is in the keys of stored results.
    """
    if has_errors(loose.found):
        return exact
    if not has_errors(exact.found):
        return replace(exact, text=loose.text)
    warnings = [replace(each, code=ENTRY_TYPE, severity="warning") for each in exact.found if each.severity == "error"]
    return replace(loose, found=[*loose.found, *warnings])


_LITERAL_TYPES: dict[type, Type] = {bool: BOOL, int: INT, float: FLOAT, timedelta: DURATION, type(None): NULL}


class Checker(Struct, frozen=True):
    """One scope: its names, and the text of the expressions that are known not to be null in it."""

    names: Mapping[str, Type]
    present: frozenset[str]
    report: Report
    notes: _Notes

    def expect(self, node: Expression, expected: Type) -> Typed:
        if isinstance(node, Conditional):
            return self._conditional(node, expected, strict=True)
        found, tree = self.infer(node, required(expected))
        if accepts(expected, found):
            return found, tree
        return self.refuse(node, messages.wrong_type(node.span, expected, found))

    def infer(self, node: Expression, hint: Type | None = None) -> Typed:
        match node:
            case Literal(_, str(text)):
                return literals.as_text(self, node, text, hint)
            case Literal(_, value):
                return (as_float(node) if hint == FLOAT else None) or (_LITERAL_TYPES[type(value)], node)
            case Name(span, name):
                if name not in self.names:
                    return self.refuse(node, messages.unknown_name(span, name, self.names))
                return self._narrowed(as_read(self.names[name]), node)
            case Select(_, operand, field):
                owner, operand = self.infer(operand)
                return self._narrowed(self.field(owner, field.text, field.span), replace(node, operand=operand))
            case Index():
                return self._index(node)
            case Unary(span, operator, operand):
                found, operand = self.infer(operand)
                return self._result(span, operator, [found]), replace(node, operand=self._read(found, operand))
            case Binary(_, "&&" | "||" as operator, left, right):
                _, left = self._test(left)
                _, right = self._given(left, operator == "&&")._test(right)
                return BOOL, replace(node, left=left, right=right)
            case Binary(_, "??"):
                return self._fallback(node, hint)
            case Binary():
                return self._binary(node, hint)
            case Conditional():
                return self._conditional(node, hint, strict=False)
            case ListLiteral(span, elements):
                element, trees = literals.elements(self, elements, hint)
                return ListOf(element), ListLiteral(span, trees)
            case LongList():
                return literals.as_long_list(self, node, hint)
            case MapLiteral() if isinstance(hint, Record):
                return literals.as_record(self, node, hint)
            case MapLiteral():
                # The values of a map are often unrelated, so by default each keeps its own type.
                return literals.as_map(self, node, JSON if hint is None or isinstance(hint, Shape) else hint)
            case Call(_, None, Name(_, "has"), (Select() as selection,)):
                return self._has(node, selection)
            case Call():
                variable = macro_variable(node)
                return self._macro(node, variable, hint) if variable else self._call(node)

    def refuse(self, node: Expression, diagnostic: Diagnostic) -> Typed:
        self.report(diagnostic)
        return UNKNOWN, node

    def shape(self, fields: Mapping[str, Type], element: Type) -> MapOf:
        self.notes.made_shape = True
        return shape(fields, element) if self.notes.makes_shapes else MapOf(element)

    def _read(self, found: Type, tree: Expression) -> Expression:
        """The operand as a value to work on, if it is a time or a duration."""
        if (reader := READERS.get(required(found))) is None:
            return tree
        self.notes.met_time = True
        match tree:
            case Literal() | Unary() | Binary(_, "+" | "-" | "*") | Call(_, None, Name(_, "timestamp" | "duration")):
                return tree
        return Call(tree.span, None, Name(tree.span, reader), (tree,))

    def _read_each(self, found: Type, tree: Expression) -> Expression:
        """The same for the elements of a list."""
        item = Name(tree.span, "each")
        read = self._read(item_type(found) or JSON, item)
        match tree:
            case Call(_, _, Name(_, "map"), (_, Call(_, None, Name(_, "timestamp" | "duration")))):
                return tree
        return tree if read is item else Call(tree.span, tree, Name(tree.span, "map"), (item, read))

    def _test(self, node: Expression) -> Typed:
        found, tree = self.infer(node)
        if accepts(BOOL, required(found)):
            return BOOL, tree
        return self.refuse(node, messages.wrong_type(node.span, BOOL, found))

    def _given(self, test: Expression, outcome: bool) -> "Checker":
        return replace(self, present=self.present | known_present(test, outcome))

    def _narrowed(self, found: Type, tree: Expression) -> Typed:
        return (found.inner if isinstance(found, Nullable) and unparse(tree) in self.present else found), tree

    def _result(self, span: Span, name: str, operands: Sequence[Type]) -> Type:
        result = result_type(name, *operands)
        if result is None:
            self.report(messages.no_signature(span, name, operands))
        return result or UNKNOWN

    def field(self, owner: Type, name: str, span: Span) -> Type:
        self.notes.read_shape |= isinstance(required(owner), Shape)
        if found := field_type(owner, name):
            return found
        self.report(messages.unknown_field(span, name, required(owner)))
        return UNKNOWN

    def _index(self, node: Index) -> Typed:
        # A literal that is indexed is a table, whose values are alike.
        operand = node.operand
        owner, operand = (
            literals.as_map(self, operand, None) if isinstance(operand, MapLiteral) else self.infer(operand)
        )
        container = required(owner)
        if isinstance(container, ListOf | MapOf | Record):
            key, index = self.expect(node.index, Nullable(INT if isinstance(container, ListOf) else TEXT))
        else:
            key, index = self.infer(node.index)
        if isinstance(container, Record | Shape) and isinstance(index, Literal) and isinstance(index.value, str):
            found = self.field(owner, index.value, index.span)
        else:
            found = self._result(node.span, "[]", [owner, key])
        return self._narrowed(found, Index(node.span, operand, index))

    def _binary(self, node: Binary, hint: Type | None) -> Typed:
        if node.operator in ARITHMETIC:
            (first, left), (second, right) = side_by_side(
                (self, node.left), (self, node.right), hint if isinstance(hint, ListOf) else None
            )
        else:
            (first, left), (second, right) = self.infer(node.left), self.infer(node.right)
        if node.operator in ("==", "!=", "in"):
            check_comparison(self, node.operator, (first, left), (second, right))
        else:
            left, right = self._read(first, left), self._read(second, right)
        if (
            node.operator == "in"
            and isinstance(required(second), MapOf | Record)
            and not accepts(Nullable(TEXT), first)
        ):
            return self.refuse(node, messages.wrong_type(left.span, TEXT, first))
        result = self._result(node.span, node.operator, [first, second])
        # Beside Json, only the run shows whether a whole-number literal is an Int or a Float.
        may_be_float = node.operator in ARITHMETIC and JSON in (required(first), required(second))
        if result == INT and may_be_float and (isinstance(left, Literal) or isinstance(right, Literal)):
            result = JSON
        if result == FLOAT and may_be_float:
            left, right = _json_as_float(first, left), _json_as_float(second, right)
        return result, replace(node, left=left, right=right)

    def _fallback(self, node: Binary, hint: Type | None) -> Typed:
        first, left = self.infer(node.left, hint)
        present = required(first)
        beside = without_shapes(present) if takes_hint(node.right) or present in READERS else None
        second, right = self.infer(node.right, beside if hint in (None, JSON) else hint)
        _, (second, right) = beside_choices([(first, left), (second, right)])
        result = second if first == NULL else common_type(present, second)
        if hint and result in (None, JSON) and accepts(hint, present) and accepts(hint, required(second)):
            result = nullable(hint) if isinstance(second, Nullable) else hint
        if result is None:
            message = f"one side of `??` is `{first}` and the other is `{second}`"
            help = "give both the same type, or wrap one in `dyn(…)` to get Json"
            return self.refuse(node, WRONG_TYPE.at(node.span, message, help=help))
        return result, replace(node, left=left, right=right)

    def _conditional(self, node: Conditional, hint: Type | None, *, strict: bool) -> Typed:
        _, condition = self._test(node.condition)
        yes, no = self._given(condition, True), self._given(condition, False)
        if strict and hint and required(hint) not in (JSON, UNKNOWN):
            (first, then), (second, otherwise) = yes.expect(node.then, hint), no.expect(node.otherwise, hint)
        else:
            branches = side_by_side((yes, node.then), (no, node.otherwise), hint)
            (first, then), (second, otherwise) = beside_choices(list(branches))
        result = common_type(first, second) or (hint if strict or hint in (JSON, UNKNOWN) else None)
        if result is None:
            message = f"one branch is `{first}` and the other is `{second}`"
            help = "give both the same type, or wrap one in `dyn(…)` to get Json"
            return self.refuse(node, WRONG_TYPE.at(node.span, message, help=help))
        return result, Conditional(node.span, condition, then, otherwise)

    def _has(self, node: Call, selection: Select) -> Typed:
        owner, operand = self.infer(selection.operand)
        # Asking a map literal for an entry that it lacks is no mistake.
        is_shape = isinstance(required(owner), Shape)
        found = BOOL if is_shape else self.field(owner, selection.field.text, selection.field.span)
        selection = replace(selection, operand=operand)
        if isinstance(required(owner), Record) and isinstance(found, Nullable):
            return BOOL, Binary(node.span, "!=", selection, Literal(node.span, None))
        return BOOL, replace(node, arguments=(selection,))

    def _macro(self, node: Call, variable: str, hint: Type | None) -> Typed:
        name, (target, binder, *body) = node.function.text, resolve_call(node)[1]
        given = hint if name in ("filter", "sortBy") and takes_hint(target) else None
        if name == "filter" and isinstance(given, ListOf) and variable in self._given(body[0], True).present:
            # The filter drops the nulls.
            given = ListOf(Nullable(required(given.element)))
        source, target = self.infer(target, given)
        item = self._item(source, name, target.span)
        # What was known of an outer variable of the same name says nothing of this one.
        present = frozenset(text for text in self.present if not re.search(rf"(?<![\w.]){variable}\b", text))
        inner = replace(self, names={**self.names, variable: item}, present=present)
        if name in KEYED_MACROS:
            found, key = inner._keyed(name, item, body[0])
            return found, replace(node, target=target, arguments=(binder, key))
        transform = body.pop() if name == "map" else None
        if body:
            body = [inner._test(body[0])[1]]
            inner = inner._given(body[0], True)
        result: Type = ListOf(inner.infer(binder)[0]) if name == "filter" else BOOL
        if transform:
            element, trees = literals.elements(inner, [transform], hint)
            result, body = ListOf(element), [*body, *trees]
        return result, replace(node, target=target, arguments=(binder, *body))

    def _keyed(self, macro: str, item: Type, key: Expression) -> Typed:
        """The type that the macro gives, and its key's tree."""
        found, tree = self.infer(key)
        if macro == "groupBy":
            return ListOf(shape({"key": found, "items": ListOf(item)}, JSON)), tree
        if not any(accepts(each, required(found)) for each in ORDERED):
            help = "order by a number, text, `Bool`, `Time` or `Duration`; for two keys, sort by the lesser one first"
            self.report(WRONG_TYPE.at(key.span, f"`{found}` has no order, so `{macro}` cannot use it", help=help))
        return ListOf(item) if macro == "sortBy" else item, self._read(found, tree)

    def _item(self, source: Type, macro: str, span: Span) -> Type:
        if item := item_type(source):
            return item
        message = f"`{macro}` needs a list or a map, but this is `{source}`"
        self.report(WRONG_TYPE.at(span, message, help="make a list first, as with `[…]`, `split` or `lists.range`"))
        return UNKNOWN

    def _call(self, node: Call) -> Typed:
        name, operands = resolve_call(node)
        if name not in FUNCTIONS:
            # Its arguments may use a variable that the intended macro would bind, so they go unchecked.
            if node.target and not (isinstance(node.target, Name) and node.target.text in ("lists", "strings")):
                self.infer(node.target)
            return self.refuse(node, messages.unknown_function(node))
        # The values for `format` keep their own types, as in any list of Json.
        typed = [self.infer(each, JSON if name == ".format" else None) for each in operands]
        result = self._result(node.span, name, [found for found, _ in typed])
        trees = tuple(tree for _, tree in typed)
        if result != UNKNOWN:
            check_call(self, node, name, typed)
            read = self._read_each if name in (".sort", ".min", ".max") else self._read
            trees = trees if name in READERS.values() else (read(*typed[0]), *trees[1:])
        tree = replace(node, target=trees[0], arguments=trees[1:]) if name[0] == "." else replace(node, arguments=trees)
        if name == ".sum" and result == FLOAT:
            tree = Call(node.span, None, Name(node.span, "double"), (tree,))
        return result, tree


def _json_as_float(found: Type, node: Expression) -> Expression:
    """JSON does not tell 10 from 10.0. Multiplying first refuses text, which `double` alone would read."""
    if required(found) != JSON:
        return node
    number = Binary(node.span, "*", node, Literal(node.span, 1))
    return Call(node.span, None, Name(node.span, "double"), (number,))
