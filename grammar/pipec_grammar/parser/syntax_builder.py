"""Makes a declaration's nodes as the parser reduces the rules of pipe.lark: one method for each.

A method gets every part of its rule, tokens too, with None for each part of an absent `[...]`.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeVar

from msgspec import Struct

from pipec_grammar import syntax
from pipec_grammar.errors import MAX_DEPTH, syntax_error, too_deep
from pipec_grammar.expression import Expression, Literal, Name
from pipec_grammar.literals import DURATION_HELP, read_int, read_string, read_text
from pipec_grammar.parser.expression_builder import ExpressionBuilder, Nested, Operand, nest, readable
from pipec_grammar.source import Span
from pipec_grammar.tokens import READ_BEFORE, Token

_Part = TypeVar("_Part")
_Fields = tuple[syntax.Field, ...]
_CLAUSE_OWNERS = {"zone": "schedule", "catchup": "schedule", "secret": "webhook", "settle": "file"}


class _With(Struct):
    span: Span
    arguments: tuple[syntax.Argument, ...]


class _External(Struct):
    span: Span
    place: syntax.Text


class _Parentheses(Struct):
    span: Span
    arguments: tuple[Nested[syntax.UseArgument], ...]


class _Clause(Struct):
    span: Span
    keyword: Token
    value: Any


class SyntaxBuilder(ExpressionBuilder):
    def import_(self, keyword: Token, *rest: Any) -> syntax.Import:
        return syntax.Import(_span(keyword, *rest), _only(syntax.Imported, rest), rest[-1])

    def imported(self, name: Name, _: Token | None, alias: Name | None) -> syntax.Imported:
        return syntax.Imported(_span(name, alias), name, alias)

    def record(self, keyword: Token, name: Name, *body: Any) -> syntax.Record:
        return syntax.Record(_span(keyword, *body), name, _only(syntax.Field, body), keyword.doc)

    def choice_type(self, keyword: Token, name: Name, *rest: Any) -> syntax.ChoiceType:
        return syntax.ChoiceType(_span(keyword, *rest), name, rest[1::2], keyword.doc)

    def file_type(self, keyword: Token, name: Name, _: Token, base: Name, *rest: Any) -> syntax.FileType:
        return syntax.FileType(_span(keyword, *rest), name, base, rest[1::2], keyword.doc)

    def constant_(self, keyword: Token, name: Name, _: Token, value: Operand) -> syntax.Let:
        return syntax.Let(_span(keyword, value), name, value.node, keyword.doc)

    def state(self, modifier: Token | None, keyword: Token, *rest: Any) -> syntax.State:
        name, _, type, _, initial = rest
        first = modifier or keyword
        persistent, shared = modifier is not None, first.text == "shared"
        return syntax.State(_span(first, initial), name, type, initial.node, persistent, first.doc, shared)

    def field(
        self, name: Token, _: Token, type: syntax.TypeName, _equals: Token | None, default: Operand | None
    ) -> syntax.Field:
        return syntax.Field(name.span.through((default or type).span), name.name, type, _value(default), name.doc)

    def fields(self, *parts: Any) -> _Fields:
        return _only(syntax.Field, parts)

    def outputs(self, _: Token, outputs: syntax.Outputs) -> syntax.Outputs:
        return outputs

    def type(self, name: Name, *rest: Any) -> syntax.TypeName:
        _, argument, _, optional = rest
        if not (argument or optional):
            return syntax.TypeName(name.span, name, None, False, (), 1)
        depth = _depth_around(name.span, [argument] if argument else [])
        return syntax.TypeName(_span(name, *rest), name, argument, optional is not None, (), depth)

    def shape(self, opening: Token, *rest: Any) -> syntax.TypeName:
        types = _only(syntax.TypeName, rest)
        fields, depth = tuple(zip(_only(syntax.Text, rest), types, strict=True)), _depth_around(opening.span, types)
        return syntax.TypeName(_span(opening, *rest), opening.name, None, rest[-1] is not None, fields, depth)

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

    def retry(self, keyword: Token, times: syntax.Number, *rest: Any) -> syntax.Retry:
        _, backoff, jitter, *on = rest
        span = _span(keyword, times, *rest)
        return syntax.Retry(span, keyword.name, times, backoff, tuple(on[1::2]), jitter is not None)

    def needs(self, keyword: Token, *entries: Any) -> syntax.Needs:
        return syntax.Needs(_span(keyword, *entries), keyword.name, entries[::2])

    def env(self, keyword: Token, kind: Any, *values: Any) -> syntax.Env:
        external = isinstance(values[0], _External)
        texts = (values[0].place,) if external else values[::2]
        return syntax.Env(_span(keyword, *values), keyword.name, kind.text, texts, external)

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
        parameters, outputs, *block = rest
        body = _nodes(_statements(block))
        return syntax.Pipeline(_span(keyword, *block), name, parameters or (), outputs, body, keyword.doc)

    def use(self, keyword: Token, name: Name, *rest: Any) -> Nested[syntax.Use]:
        given = rest[0] if rest and isinstance(rest[0], _Parentheses) else None
        after = {mark.text: part for mark, part in pairwise(rest) if isinstance(mark, Token)}
        source = syntax.End(_span(name, after.get(".")), name, after.get("."))
        arguments, parentheses = (_nodes(given.arguments), given.span) if given else (None, None)
        node = syntax.Use(_span(keyword, name, *rest), source, after.get("->"), arguments, after.get("as"), parentheses)
        keyword.parsed = made = nest(node, keyword, *given.arguments) if given else Nested(node, node.span)
        return made

    def use_arguments(self, *parts: Any) -> _Parentheses:
        arguments = _only(Nested, parts)
        for earlier, later in pairwise(_nodes(arguments)):
            if earlier.name and not later.name:
                help = f"give it a name too, or move it before `{earlier.name.text}`"
                raise syntax_error(later.span, "an argument with no name cannot follow one with a name", help=help)
        return _Parentheses(_span(*parts), arguments)

    def use_argument(self, *parts: Any) -> Nested[syntax.UseArgument]:
        node = syntax.UseArgument(_span(*parts), parts[0].name if len(parts) > 1 else None, parts[-1].node)
        return Nested(node, node.span, parts[-1].depth)

    def end(self, node: Name, _: Token | None, port: Name | None) -> syntax.End:
        return syntax.End(node.span.through(port.span) if port else node.span, node, port)

    def let(self, keyword: Token, name: Name, equals: Token, value: Operand) -> Nested[syntax.Let]:
        keyword.parsed = made = nest(self.constant_(keyword, name, equals, value), keyword, value)
        return made

    def parallel(self, keyword: Token, *block: Any) -> Nested[syntax.Parallel]:
        inside = _statements(block)
        return nest(syntax.Parallel(_span(keyword, *block), _nodes(inside)), keyword, *inside)

    def for_(self, parallel: Token | None, keyword: Token, variable: Name, *rest: Any) -> Nested[syntax.For]:
        _, items, *block = rest
        first, clauses, inside = parallel or keyword, _clauses(block), _statements(block)
        key, concurrency, alias = map(clauses.get, ("key", "concurrency", "as"))
        span, body = _span(first, *block), _nodes(inside)
        node = syntax.For(span, variable, items.node, key, concurrency, alias, parallel is not None, body, first.doc)
        return nest(node, keyword, items, *inside)

    def if_(self, *parts: Any) -> Nested[syntax.If]:
        starts = [0, *(at for at, part in enumerate(parts) if isinstance(part, Token) and part.text == "else")]
        branches, everything = [], []
        for start, end in pairwise([*starts, len(parts)]):
            opening = next(at for at in range(start, end) if isinstance(parts[at], Token) and parts[at].text == "{")
            condition, inside = _only(Nested, parts[start:opening]), _statements(parts[opening:end])
            branches.append(
                syntax.Branch(_span(*parts[start:end]), next(iter(_nodes(condition)), None), _nodes(inside))
            )
            everything += [*condition, *inside]
        return nest(syntax.If(_span(*parts), tuple(branches), parts[0].doc), parts[0], *everything)

    def return_(self, keyword: Token, value: Operand) -> Nested[syntax.Return]:
        return nest(syntax.Return(_span(keyword, value), value.node), keyword, value)

    def clause(self, keyword: Token, value: Any) -> _Clause:
        return _Clause(_span(keyword, value), keyword, value.node if isinstance(value, Nested) else value)

    def trigger(self, keyword: Token, event: Any, *rest: Any) -> syntax.Trigger:
        kind, subject = event
        *clauses, _, pipeline, given, _, overlap = rest
        for clause in clauses:
            _check_trigger_clause(clause, kind)
        values = _clauses(clauses)
        if kind == "webhook" and "secret" not in values:
            help = 'add `secret "HOOK_KEY"`, naming the environment variable that holds the key that senders must have'
            raise syntax_error(keyword.span.through(subject.span), "a webhook needs a secret", help=help)
        span = _span(keyword, *rest)
        return syntax.Trigger(span, kind, subject, pipeline, _arguments(given), overlap, keyword.doc, **values)

    def event(self, kind: Token, *subject: Any) -> tuple[str, Any]:
        return kind.text, _only(Name, subject) or subject[0]

    def test(self, keyword: Token, title: syntax.Text, *rest: Any) -> syntax.Test:
        _, _, pipeline, given, *clauses, closing = rest
        return syntax.Test(_span(keyword, closing), title, pipeline, _arguments(given), tuple(clauses), keyword.doc)

    def mock(self, keyword: Token, task: Name, _: Token, outcome: Any, *clauses: _Clause) -> syntax.Mock:
        returns, fails = (None, outcome) if isinstance(outcome, syntax.Text) else (outcome.node, None)
        values = _clauses(clauses)
        if "as" in values and fails is None:
            help = 'remove it, or write `fails "message"` in place of `returns`'
            raise syntax_error(values["as"].span, "only a mock that `fails` has an error code", help=help)
        span = _span(keyword, outcome, *clauses)
        return syntax.Mock(span, keyword.name, task, returns, fails, values.get("as"), values.get("when"))

    def name(self, token: Token) -> Name:
        return Name(token.span, token.text) if token.text.isascii() else token.name

    def number(self, token: Token) -> syntax.Number:
        return syntax.Number(token.span, read_int(token, token.span))

    def duration(self, value: Operand) -> syntax.Duration:
        if isinstance(value.node, Literal) and type(value.node.value) in (int, float):
            raise syntax_error(value.span, f"the duration `{value.span.text[:40]}` has no unit", help=DURATION_HELP)
        return syntax.Duration(value.span, value.node)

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
    last = -1
    while parts[last] is None:
        last -= 1
    return first.through(parts[last].span)


def _only(kind: type[_Part], parts: Iterable[object]) -> tuple[_Part, ...]:
    return tuple([part for part in parts if isinstance(part, kind)])


def _depth_around(span: Span, inside: Iterable[syntax.TypeName]) -> int:
    depth = 1 + max((each.depth for each in inside), default=0)
    if depth > MAX_DEPTH:
        raise too_deep(span)
    return depth


def _clauses(parts: Iterable[object]) -> dict[str, Any]:
    """Each clause's value by its keyword. They may come in any order."""
    values = {}
    for clause in _only(_Clause, parts):
        if clause.keyword.text in values:
            raise syntax_error(clause.span, f"`{clause.keyword.text}` is written twice", help="remove one of them")
        values[clause.keyword.text] = clause.value
    return values


def _check_trigger_clause(clause: _Clause, kind: str) -> None:
    word = clause.keyword.text
    if (owner := _CLAUSE_OWNERS.get(word, kind)) != kind:
        raise syntax_error(clause.span, f"`on {kind}` takes no `{word}`", help=f"remove it: it goes with `on {owner}`")
    if isinstance(clause.value, syntax.Duration) and clause.value.constant is None:
        raise syntax_error(clause.value.span, f"`{word}` takes a plain duration", help=DURATION_HELP)


def _nodes(parts: Iterable[Nested[Any]]) -> tuple[Any, ...]:
    return tuple([part.node for part in parts])


def _statements(body: Iterable[object]) -> list[Nested[Any]]:
    found = []
    for part in body:
        if isinstance(part, Nested):
            found.append(part)
        elif isinstance(part, Token) and part.type == READ_BEFORE:
            found += part.parsed
    return found


def _value(operand: Operand | None) -> Expression | None:
    return operand.node if operand else None


def _arguments(given: _With | None) -> syntax.Arguments:
    return given.arguments if given else None
