"""Parses a file one declaration at a time, so that a mistake in one says nothing about the others."""

from bisect import bisect_right
from collections.abc import Sequence

from pipec_grammar import syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.errors import MAX_MISTAKES, PAST_LIMIT, ParseError
from pipec_grammar.expression import Node
from pipec_grammar.keywords import BODIES
from pipec_grammar.parser import recovery
from pipec_grammar.parser.token_feeder import TokenFeeder
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import Scan, Token


def read_file(source: Source, scanned: Scan) -> syntax.File:
    tokens, mistakes = scanned.tokens, scanned.diagnostics
    declarations: list[syntax.Declaration] = []
    index = 0
    while tokens[index].kind != "end" and len(mistakes) <= MAX_MISTAKES:
        declaration, index = read_declaration(tokens, index, mistakes)
        declarations.append(declaration)
    mistakes.sort(key=lambda mistake: mistake.span.start)
    if len(mistakes) > MAX_MISTAKES:
        message = f"this file has more than {MAX_MISTAKES} syntax errors, so it was not read to its end"
        help = "is it a `.pipe` file? If so, correct the errors above and check again"
        mistakes[MAX_MISTAKES:] = [PAST_LIMIT.at(mistakes[MAX_MISTAKES].span, message, help=help)]
        return syntax.File(source, (), (), tuple(mistakes))
    allowances = tuple(syntax.Allowance(codes, _starting_at(at, declarations)) for at, codes in scanned.allowances())
    return syntax.File(source, tuple(declarations), allowances, tuple(mistakes))


def read_declaration(tokens: Sequence[Token], first: int, mistakes: list[Diagnostic]) -> tuple[syntax.Declaration, int]:
    """The declaration that starts at `tokens[first]`, and the index of the next. Adds its mistakes to `mistakes`."""
    head = tokens[first]
    if isinstance(head.parsed, syntax.Declaration):
        return head.parsed, first + head.length
    feeder = TokenFeeder("declaration", tokens, first)
    try:
        declaration = feeder.read()
    except ParseError as error:
        mistake = error.diagnostic
    else:
        if feeder.movable:
            head.parsed, head.length = declaration, feeder.index - first
        return declaration, feeder.index
    mistakes.append(mistake)
    end = recovery.next_declaration(tokens, first, feeder.index)
    keyword, names = recovery.declared_names(tokens[first:end])
    # After an open quote, the lines that follow may be a script's.
    if keyword in BODIES and mistake.code is not PAST_LIMIT and tokens[feeder.index].kind != "unclosed":
        body = next((at for at in range(first, end) if tokens[at].text == "{"), end)
        _read_rest_of_body(tokens, keyword, max(body, feeder.index), end, mistakes)
    return syntax.Broken(tokens[first].span.through(tokens[end - 1].span), keyword, names), end


def _read_rest_of_body(tokens: Sequence[Token], keyword: str, start: int, end: int, mistakes: list[Diagnostic]) -> None:
    head, keywords = BODIES[keyword]
    while len(mistakes) <= MAX_MISTAKES and (line := recovery.next_line(tokens, keywords, start, end)) is not None:
        feeder = TokenFeeder("declaration", tokens, line)
        feeder.assume(*head)
        try:
            feeder.read()
        except ParseError as error:
            # Braces cannot be counted from the middle, so running off the end proves nothing.
            if feeder.index >= end:
                return
            if error.diagnostic.span.start > mistakes[-1].span.start and tokens[feeder.index - 1].text != "}":
                mistakes.append(error.diagnostic)
            if tokens[feeder.index].kind == "unclosed" or error.diagnostic.code is PAST_LIMIT:
                return
        start = max(feeder.index, line + 1)


def _starting_at(offset: int, nodes: Sequence[Node]) -> Span | None:
    """The declaration, connection or statement that starts at an offset."""
    index = bisect_right(nodes, offset, key=lambda node: node.span.start)
    match nodes[index - 1] if index else None:
        case Node(span) if span.start == offset:
            return span
        case (
            syntax.Pipeline(body=inner)
            | syntax.Parallel(body=inner)
            | syntax.For(body=inner)
            | syntax.Branch(body=inner)
        ):
            return _starting_at(offset, inner)
        case syntax.If(branches=branches):
            return _starting_at(offset, branches)
        case syntax.Task(statements=lines) | syntax.Loop(statements=lines):
            return _starting_at(offset, lines)
    return None
