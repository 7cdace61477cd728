"""Makes an expression's nodes as the parser reduces the rules of cel.lark: one method for each."""

import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Generic, TypeVar

from msgspec import Struct

from pipec_grammar import expression as cel
from pipec_grammar.errors import MAX_DEPTH, syntax_error, too_deep
from pipec_grammar.literals import read_duration, read_number, read_string
from pipec_grammar.source import Span
from pipec_grammar.tokens import Token

_Node = TypeVar("_Node", bound=cel.Node)


class Nested(Struct, Generic[_Node], frozen=True):
    """A node on the parser's stack, with its depth, and a span that takes in any parentheses around it."""

    node: _Node
    span: Span
    depth: int = 1


Operand = Nested[cel.Expression]


def nest(node: _Node, at: Token, *children: Nested[Any]) -> Nested[_Node]:
    depth = 1 + max([child.depth for child in children]) if children else 1
    if depth > MAX_DEPTH:
        raise too_deep(at.span)
    return Nested(node, node.span, depth)


def readable(name: cel.Name) -> cel.Name:
    if not name.text.isascii():
        message = f"an expression cannot read `{name.text}`"
        raise syntax_error(name.span, message, help="names in expressions use ASCII letters, digits and `_`")
    return name


class ExpressionBuilder:
    def expr(self, whole: Operand) -> Operand:
        return whole

    def conditional(self, condition: Operand, mark: Token, then: Operand, _: Token, otherwise: Operand) -> Operand:
        node = cel.Conditional(condition.span.through(otherwise.span), condition.node, then.node, otherwise.node)
        return nest(node, mark, condition, then, otherwise)

    def binary(self, left: Operand, operator: Token, right: Operand) -> Operand:
        node = cel.Binary(left.span.through(right.span), operator.text, left.node, right.node)
        return nest(node, operator, left, right)

    def unary(self, operator: Token, operand: Operand) -> Operand:
        return nest(cel.Unary(operator.span.through(operand.span), operator.text, operand.node), operator, operand)

    def select(self, operand: Operand, _: Token, field: Token) -> Operand:
        return nest(cel.Select(operand.span.through(field.span), operand.node, readable(field.name)), field, operand)

    def method(self, target: Operand, _: Token, name: Token, *rest: Operand | Token) -> Operand:
        arguments = _operands(rest)
        node = cel.Call(target.span.through(rest[-1].span), target.node, name.name, _nodes(arguments))
        return nest(node, name, target, *arguments)

    def function(self, name: Token, *rest: Operand | Token) -> Operand:
        arguments = _operands(rest)
        return nest(cel.Call(name.span.through(rest[-1].span), None, name.name, _nodes(arguments)), name, *arguments)

    def index(self, operand: Operand, opening: Token, index: Operand, closing: Token) -> Operand:
        return nest(cel.Index(operand.span.through(closing.span), operand.node, index.node), opening, operand, index)

    def group(self, opening: Token, inner: Operand, closing: Token) -> Operand:
        return Nested(inner.node, opening.span.through(closing.span), inner.depth)

    def list_literal(self, opening: Token, *rest: Operand | Token) -> Operand:
        elements = _operands(rest)
        return nest(cel.ListLiteral(opening.span.through(rest[-1].span), _nodes(elements)), opening, *elements)

    def long_list(self, token: Token) -> Operand:
        values = json.loads(token.text[:-1].rstrip().removesuffix(",") + "]")
        return Nested(cel.LongList(token.span, tuple(values)), token.span, 2)

    def map_literal(self, opening: Token, *rest: Operand | Token) -> Operand:
        parts = _operands(rest)
        entries = tuple(zip(_nodes(parts[::2]), _nodes(parts[1::2]), strict=True))
        return nest(cel.MapLiteral(opening.span.through(rest[-1].span), entries), opening, *parts)

    def variable(self, token: Token) -> Operand:
        return Nested(readable(token.name), token.span)

    def number_literal(self, token: Token) -> Operand:
        return _literal(token.span, read_number(token, token.span))

    def duration_literal(self, token: Token) -> Operand:
        return _literal(token.span, read_duration(token))

    def negative(self, minus: Token, token: Token) -> Operand:
        span = minus.span.through(token.span)
        return _literal(span, read_number(token, span, sign=-1))

    def string_literal(self, token: Token) -> Operand:
        return _literal(token.span, read_string(token).value)

    def constant(self, token: Token) -> Operand:
        return _literal(token.span, {"true": True, "false": False, "null": None}[token.text])


def _literal(span: Span, value: bool | int | float | str | timedelta | None) -> Operand:
    return Nested(cel.Literal(span, value), span)


def _operands(parts: Iterable[Operand | Token]) -> list[Operand]:
    return [part for part in parts if isinstance(part, Nested)]


def _nodes(operands: Iterable[Operand]) -> tuple[cel.Expression, ...]:
    return tuple(operand.node for operand in operands)
