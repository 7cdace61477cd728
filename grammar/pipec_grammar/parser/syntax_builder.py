"""Makes a declaration's nodes as the parser reduces the rules of pipe.lark: one method for each.

A method gets every part of its rule, tokens too, with None for each part of an absent `[...]`.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from lark import v_args
from msgspec import Struct

from pipec_grammar import syntax
from pipec_grammar.errors import MAX_DEPTH, syntax_error, too_deep
from pipec_grammar.expression import Expression, Name
from pipec_grammar.literals import parse_duration, read_int, read_string, read_text
from pipec_grammar.parser.expression_builder import ExpressionBuilder, Nested, Operand, nest, readable
from pipec_grammar.parser.tokens import READ_BEFORE, Token
from pipec_grammar.source import Span

_Part = TypeVar("_Part")
_Fields = tuple[syntax.Field, ...]


class _With(Struct):
    span: Span
    arguments: tuple[syntax.Argument, ...]


class _External(Struct):
    span: Span
    place: syntax.Text


@v_args(inline=True)
class SyntaxBuilder(ExpressionBuilder):
    def import_(self, keyword: Token, *rest: Any) -> syntax.Import:
        return syntax.Import(_span(keyword, *rest), _only(syntax.Imported, rest), rest[-1])

    def imported(self, name: Name, _: Token | None, alias: Name | None) -> syntax.Imported:
        return syntax.Imported(_span(name, alias), name, alias)

    def record(self, keyword: Token, name: Name, *body: Any) -> syntax.Record:
        return syntax.Record(_span(keyword, *body), name, _only(syntax.Field, body), keyword.doc)

    def state(self, persistent: Token | None, keyword: Token, *rest: Any) -> syntax.State:
        name, _, type, _, initial = rest
        first = persistent or keyword
        return syntax.State(_span(first, initial), name, type, initial.node, persistent is not None, first.doc)

    def field(
        self, name: Token, _: Token, type: syntax.TypeName, _equals: Token | None, default: Operand | None
    ) -> syntax.Field:
        return syntax.Field(_span(name, type, default), name.name, type, _value(default), name.doc)

    def fields(self, *parts: Any) -> _Fields:
        return _only(syntax.Field, parts)

    def outputs(self, _: Token, outputs: syntax.Outputs) -> syntax.Outputs:
        return outputs

    def type(self, name: Name, *rest: Any) -> syntax.TypeName:
        _, argument, _, optional = rest
        inner, depth = argument, 1
        while inner:
            inner, depth = inner.argument, depth + 1
        if depth > MAX_DEPTH:
            raise too_deep(name.span)
        return syntax.TypeName(_span(name, *rest), name, argument, optional is not None)

    def task(self, keyword: Token, name: Name, *rest: Any) -> syntax.Task:
        parameters, _, placement, outputs, *body = rest
        statements = _only(syntax.Statement, body)
        return syntax.Task(_span(keyword, *body), name, parameters or (), placement, outputs, statements, keyword.doc)

    def script(self, keyword: Token, code: syntax.Text | _External, given: _With | None) -> syntax.Script:
        return _script(keyword, code, given, html=False)

    def template(
        self, keyword: Token, html: Token | None, code: syntax.Text | _External, given: _With | None
    ) -> syntax.Script:
        return _script(keyword, code, given, html=html is not None)

    def external(self, _: Token, place: syntax.Text) -> _External:
        return _External(place.span, place)

    def invoke(self, keyword: Token, name: Name, given: _With | None) -> syntax.Invoke:
        return syntax.Invoke(_span(keyword, name, given), keyword.name, name, _arguments(given))

    def textual(self, keyword: Token, text: syntax.Text) -> syntax.Textual:
        return syntax.Textual(_span(keyword, text), keyword.name, text)

    def valued(self, keyword: Token, value: Operand) -> syntax.Valued:
        return syntax.Valued(_span(keyword, value), keyword.name, value.node)

    def timed(self, keyword: Token, duration: syntax.Duration) -> syntax.Timed:
        return syntax.Timed(_span(keyword, duration), keyword.name, duration)

    def signal(
        self,
        keyword: Token,
        name: syntax.Text,
        _key: Token | None,
        key: Operand | None,
        _data: Token | None = None,
        data: Operand | None = None,
    ) -> syntax.Signal:
        return syntax.Signal(_span(keyword, name, key, data), keyword.name, name, _value(key), _value(data))

    def send(self, keyword: Token, each: Token | None, value: Operand) -> syntax.Send:
        return syntax.Send(_span(keyword, value), keyword.name, each is not None, value.node)

    def assign(self, keyword: Token, *rest: Any) -> syntax.Assign:
        namespace, _, name, _, value = rest
        return syntax.Assign(_span(keyword, value), keyword.name, namespace, name, value.node)

    def retry(
        self, keyword: Token, times: syntax.Number, _: Token | None, backoff: syntax.Duration | None, *on: Any
    ) -> syntax.Retry:
        return syntax.Retry(_span(keyword, times, backoff, *on), keyword.name, times, backoff, on[1::2])

    def slots(self, keyword: Token, count: syntax.Number) -> syntax.Slots:
        return syntax.Slots(_span(keyword, count), keyword.name, count)

    def flag(self, keyword: Token) -> syntax.Flag:
        return syntax.Flag(keyword.span, keyword.name)

    def arguments(self, *parts: Any) -> _With:
        return _With(_span(*parts), parts[1::2])

    def argument(self, name: Name, _: Token | None, value: Operand | None) -> syntax.Argument:
        return syntax.Argument(_span(name, value), name, value.node if value else readable(name))

    def switch(self, keyword: Token, name: Name, parameters: _Fields, *body: Any) -> syntax.Switch:
        return syntax.Switch(_span(keyword, *body), name, parameters, _only(syntax.Case, body), keyword.doc)

    def case(self, keyword: Token, name: Name, _: Token, condition: Operand) -> syntax.Case:
        return syntax.Case(_span(keyword, condition), name, condition.node, keyword.doc)

    def loop(self, keyword: Any, name: Name, *rest: Any) -> syntax.Loop:
        parameters, _, result, *body = rest
        options = tuple(part for part in body if isinstance(part, syntax.Valued | syntax.Limit))
        return syntax.Loop(_span(keyword, *body), keyword.text, name, parameters or (), result, options, keyword.doc)

    def limit(self, keyword: Token, value: Operand, _: Token | None, fail: Token | None) -> syntax.Limit:
        return syntax.Limit(_span(keyword, value, fail), keyword.name, value.node, fail is not None)

    def pipeline(self, keyword: Token, name: Name, *rest: Any) -> syntax.Pipeline:
        parameters, outputs, *body = rest
        connections = tuple(each.node for each in _connections(body))
        return syntax.Pipeline(_span(keyword, *body), name, parameters or (), outputs, connections, keyword.doc)

    def use(self, keyword: Token, source: syntax.End, _: Token | None, target: syntax.End | None) -> Nested[syntax.Use]:
        span = _span(keyword, source, target)
        keyword.parsed = made = Nested(syntax.Use(span, source, target), span)
        keyword.length = sum(4 if end.port else 2 for end in (source, target) if end)
        return made

    def parallel(self, keyword: Token, *body: Any) -> Nested[syntax.Parallel]:
        inside = _connections(body)
        return nest(syntax.Parallel(_span(keyword, *body), tuple(each.node for each in inside)), keyword, *inside)

    def end(self, node: Name, _: Token | None, port: Name | None) -> syntax.End:
        return syntax.End(_span(node, port), node, port)

    def trigger(self, keyword: Token, event: Any, *rest: Any) -> syntax.Trigger:
        kind, subject = event
        _, pipeline, given, _, overlap = rest
        return syntax.Trigger(_span(keyword, *rest), kind, subject, pipeline, _arguments(given), overlap, keyword.doc)

    def event(self, kind: Token, *subject: Any) -> tuple[str, Any]:
        return kind.text, _only(Name, subject) or subject[0]

    def test(self, keyword: Token, title: syntax.Text, *rest: Any) -> syntax.Test:
        _, _, pipeline, given, *clauses, closing = rest
        return syntax.Test(_span(keyword, closing), title, pipeline, _arguments(given), tuple(clauses), keyword.doc)

    def mock(self, keyword: Token, task: Name, _: Token, outcome: Operand | syntax.Text) -> syntax.Mock:
        if isinstance(outcome, syntax.Text):
            return syntax.Mock(_span(keyword, outcome), keyword.name, task, None, outcome)
        return syntax.Mock(_span(keyword, outcome), keyword.name, task, outcome.node, None)

    def name(self, token: Token) -> Name:
        return token.name

    def number(self, token: Token) -> syntax.Number:
        return syntax.Number(token.span, read_int(token, token.span))

    def duration(self, token: Token) -> syntax.Duration:
        try:
            return syntax.Duration(token.span, parse_duration(token.text))
        except ValueError as error:
            raise syntax_error(token.span, "this duration is too long", help=str(error)) from None

    def string(self, token: Token) -> syntax.Text:
        return read_string(token)

    def text(self, token: Token) -> syntax.Text:
        return read_text(token)


def _script(keyword: Token, code: syntax.Text | _External, given: _With | None, *, html: bool) -> syntax.Script:
    text = code.place if isinstance(code, _External) else code
    return syntax.Script(_span(keyword, code, given), keyword.name, text, text is not code, html, _arguments(given))


def _span(*parts: Any) -> Span:
    """From the first part through the last one that is there."""
    first: Span = parts[0].span
    for part in reversed(parts):
        if part is not None:
            return first.through(part.span)
    return first


def _only(kind: type[_Part], parts: Iterable[object]) -> tuple[_Part, ...]:
    return tuple(part for part in parts if isinstance(part, kind))


def _connections(body: Iterable[Nested[Any] | Token]) -> list[Nested[Any]]:
    found = []
    for part in body:
        if isinstance(part, Nested):
            found.append(part)
        elif part.type == READ_BEFORE:
            found += part.parsed
    return found


def _value(operand: Operand | None) -> Expression | None:
    return operand.node if operand else None


def _arguments(given: _With | None) -> syntax.Arguments:
    return given.arguments if given else None
