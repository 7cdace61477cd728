"""Check the names and types of a CEL expression.

Types flow both ways. Most come up from the operands, but a literal takes its meaning from a hint: see `literals`.
The evaluator knows no types, so what they decide is written into the tree: `1` becomes `1.0`, `has` of an optional
field becomes a test for null, and a sum of Floats is a Float even when empty.
"""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from pipec_grammar.diagnostic import Diagnostic, Report
from pipec_grammar.errors import too_deep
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
from pipec_model.values.cel import literals, messages
from pipec_model.values.cel.functions import ARITHMETIC, FUNCTIONS, macro_variable, resolve_call
from pipec_model.values.cel.literals import Typed, as_float, side_by_side, takes_hint
from pipec_model.values.cel.matching import accepts, common_type, field_type, item_type, result_type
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
    as_read,
    required,
)
from pipec_model.values.work import ExpressionError


class Checked(Struct, frozen=True):
    """`text` is what to evaluate. `type` is `UNKNOWN` if a mistake was reported."""

    type: Type
    text: str
    reads: frozenset[str]


def check_expression(
    expression: Expression, names: Mapping[str, Type], expected: Type | None, report: Report
) -> Checked:
    found: list[Diagnostic] = []
    checker = Checker(names, frozenset(), found.append)
    try:
        type, tree = checker.expect(expression, as_read(expected)) if expected else checker.infer(expression)
        text = unparse(tree)
    except RecursionError:  # The depths of an expression and of its types add up.
        type, text, found = UNKNOWN, expression.span.text, [too_deep(expression.span).diagnostic]
    for diagnostic in found:
        report(diagnostic)
    return Checked(UNKNOWN if found else type, text, reads_of(paths_read(expression)))


_LITERAL_TYPES: dict[type, Type] = {bool: BOOL, int: INT, float: FLOAT, str: TEXT, type(None): NULL}


class Checker(Struct, frozen=True):
    """One scope: its names, and the text of the expressions that are known not to be null in it."""

    names: Mapping[str, Type]
    present: frozenset[str]
    report: Report

    def expect(self, node: Expression, expected: Type) -> Typed:
        if isinstance(node, Conditional):
            return self._conditional(node, expected, strict=True)
        found, tree = self.infer(node, required(expected))
        if accepts(expected, found):
            return found, tree
        return self.refuse(node, messages.wrong_type(node.span, expected, found))

    def infer(self, node: Expression, hint: Type | None = None) -> Typed:
        match node:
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
                element, trees = literals.elements(self, elements, hint)
                return ListOf(element), ListLiteral(span, trees)
            case MapLiteral() if isinstance(hint, Record):
                return literals.as_record(self, node, hint)
            case MapLiteral():
                # The values of a map are often unrelated, so by default each keeps its own type.
                return literals.as_map(self, node, hint or JSON)
            case Call(_, None, Name(_, "has"), (Select() as selection,)):
                return self._has(node, selection)
            case Call():
                variable = macro_variable(node)
                return self._macro(node, variable, hint) if variable else self._call(node)

    def refuse(self, node: Expression, diagnostic: Diagnostic) -> Typed:
        self.report(diagnostic)
        return UNKNOWN, node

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
        if isinstance(container, Record) and isinstance(index, Literal) and isinstance(index.value, str):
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

    def _conditional(self, node: Conditional, hint: Type | None, *, strict: bool) -> Typed:
        _, condition = self._test(node.condition)
        yes, no = self._given(condition, True), self._given(condition, False)
        if strict and hint and required(hint) not in (JSON, UNKNOWN):
            (first, then), (second, otherwise) = yes.expect(node.then, hint), no.expect(node.otherwise, hint)
        else:
            (first, then), (second, otherwise) = side_by_side((yes, node.then), (no, node.otherwise), hint)
        result = common_type(first, second) or (hint if strict or hint in (JSON, UNKNOWN) else None)
        if result is None:
            message = f"one branch is `{first}` and the other is `{second}`"
            help = "give both the same type, or wrap one in `dyn(…)` to get Json"
            return self.refuse(node, WRONG_TYPE.at(node.span, message, help=help))
        return result, Conditional(node.span, condition, then, otherwise)

    def _has(self, node: Call, selection: Select) -> Typed:
        owner, operand = self.infer(selection.operand)
        found = self.field(owner, selection.field.text, selection.field.span)
        selection = replace(selection, operand=operand)
        if isinstance(required(owner), Record) and isinstance(found, Nullable):
            return BOOL, Binary(node.span, "!=", selection, Literal(node.span, None))
        return BOOL, replace(node, arguments=(selection,))

    def _macro(self, node: Call, variable: str, hint: Type | None) -> Typed:
        name, (target, binder, *body) = node.function.text, resolve_call(node)[1]
        source, target = self.infer(target, hint if name == "filter" and takes_hint(target) else None)
        item = self._item(source, name, target.span)
        # What was known of an outer variable of the same name says nothing of this one.
        present = frozenset(text for text in self.present if not re.search(rf"(?<![\w.]){variable}\b", text))
        inner = Checker({**self.names, variable: item}, present, self.report)
        transform = body.pop() if name == "map" else None
        if body:
            body = [inner._test(body[0])[1]]
            inner = inner._given(body[0], True)
        result: Type = ListOf(inner.infer(binder)[0]) if name == "filter" else BOOL
        if transform:
            element, trees = literals.elements(inner, [transform], hint)
            result, body = ListOf(element), [*body, *trees]
        return result, replace(node, target=target, arguments=(binder, *body))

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


def _json_as_float(found: Type, node: Expression) -> Expression:
    """JSON does not tell 10 from 10.0. Multiplying first refuses text, which `double` alone would read."""
    if required(found) != JSON:
        return node
    number = Binary(node.span, "*", node, Literal(node.span, 1))
    return Call(node.span, None, Name(node.span, "double"), (number,))
