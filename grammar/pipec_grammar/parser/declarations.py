"""Parses a file one declaration at a time, so that a mistake in one says nothing about the others."""

from bisect import bisect_right
from collections.abc import Sequence

from pipec_grammar import syntax
from pipec_grammar.errors import MAX_MISTAKES, PAST_LIMIT, ParseError
from pipec_grammar.expression import Node
from pipec_grammar.parser.token_feeder import TokenFeeder, Unexpected
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import Scan, Token


def read_file(source: Source, scanned: Scan) -> syntax.File:
    tokens, mistakes = scanned.tokens, scanned.diagnostics
    declarations: list[syntax.Declaration] = []
    index, previous, recovery = 0, None, None
    while tokens[index].kind != "end" and len(mistakes) <= MAX_MISTAKES:
        try:
            declaration, end = _read_declaration(tokens, index)
        except _Failure as failure:
            # Most files have no syntax error, and start sooner without the code for them.
            from pipec_grammar.parser.broken import BrokenDeclarations

            recovery = recovery or BrokenDeclarations(tokens, mistakes)
            declaration, end = recovery.read(previous, index, failure.index, failure.cause)
            if declaration.span.start < tokens[index].span.start:
                declarations.pop()
        declarations.append(declaration)
        index, previous = end, None if isinstance(declaration, syntax.Broken) else index
    mistakes.sort(key=lambda mistake: mistake.span.start)
    if len(mistakes) > MAX_MISTAKES:
        message = f"this file has more than {MAX_MISTAKES} syntax errors, so it was not read to its end"
        help = "is it a `.pipe` file? If so, correct the errors above and check again"
        mistakes[MAX_MISTAKES:] = [PAST_LIMIT.at(mistakes[MAX_MISTAKES].span, message, help=help)]
        return syntax.File(source, (), (), tuple(mistakes))
    allowances = tuple(syntax.Allowance(codes, _starting_at(at, declarations)) for at, codes in scanned.allowances())
    return syntax.File(source, tuple(declarations), allowances, tuple(mistakes))


class _Failure(Exception):
    def __init__(self, index: int, cause: Unexpected | ParseError) -> None:
        self.index, self.cause = index, cause


def _read_declaration(tokens: Sequence[Token], first: int) -> tuple[syntax.Declaration, int]:
    """The declaration that starts at `tokens[first]`, and the index of the next."""
    head = tokens[first]
    if isinstance(head.parsed, syntax.Declaration):
        return head.parsed, first + head.length
    feeder = TokenFeeder("declaration", tokens, first)
    try:
        declaration = feeder.read()
    except (Unexpected, ParseError) as error:
        raise _Failure(feeder.index, error) from None
    if feeder.movable:
        head.parsed, head.length = declaration, feeder.index - first
    return declaration, feeder.index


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
