"""Parses a file one declaration at a time, so that a mistake in one says nothing about the others."""

from collections.abc import Iterator, Sequence

from pipec_grammar import outline, syntax
from pipec_grammar.diagnostic import Diagnostic
from pipec_grammar.errors import MAX_MISTAKES, PAST_LIMIT, ParseError
from pipec_grammar.reader import Reader
from pipec_grammar.source import Source, Span
from pipec_grammar.tokens import Token, scan


def read_file(source: Source) -> syntax.File:
    """Raises ParseError only for a file past the limit on tokens."""
    scanned = scan(source)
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
    return syntax.File(source, tuple(declarations), _allowances(scanned.allowed, declarations), tuple(mistakes))


def read_declaration(tokens: Sequence[Token], first: int, mistakes: list[Diagnostic]) -> tuple[syntax.Declaration, int]:
    """The declaration that starts at `tokens[first]`, and the index of the next. Adds its mistakes to `mistakes`."""
    reader = Reader("declaration", tokens, first)
    try:
        return reader.read(), reader.index
    except ParseError as error:
        mistake = error.diagnostic
    mistakes.append(mistake)
    end = outline.next_declaration(tokens, first, reader.index)
    keyword, names = outline.declared_names(tokens[first:end])
    # After an open quote, the lines that follow may be a script's.
    if keyword in outline.BODIES and mistake.code is not PAST_LIMIT and tokens[reader.index].kind != "unclosed":
        body = next((at for at in range(first, end) if tokens[at].text == "{"), end)
        _read_rest_of_body(tokens, keyword, max(body, reader.index), end, mistakes)
    return syntax.Broken(tokens[first].span.through(tokens[end - 1].span), keyword, names), end


def _read_rest_of_body(tokens: Sequence[Token], keyword: str, start: int, end: int, mistakes: list[Diagnostic]) -> None:
    head, keywords = outline.BODIES[keyword]
    while len(mistakes) <= MAX_MISTAKES and (line := outline.next_line(tokens, keywords, start, end)) is not None:
        reader = Reader("declaration", tokens, line)
        reader.assume(*head)
        try:
            reader.read()
        except ParseError as error:
            # Braces cannot be counted from the middle, so running off the end proves nothing.
            if reader.index >= end:
                return
            if error.diagnostic.span.start > mistakes[-1].span.start and tokens[reader.index - 1].text != "}":
                mistakes.append(error.diagnostic)
            if tokens[reader.index].kind == "unclosed" or error.diagnostic.code is PAST_LIMIT:
                return
        start = max(reader.index, line + 1)


def _allowances(allowed: dict[int, set[str]], declarations: list[syntax.Declaration]) -> tuple[syntax.Allowance, ...]:
    if not allowed:
        return ()
    spans = (span for span in _allowable(declarations) if span.start in allowed)
    return tuple(syntax.Allowance(frozenset(allowed[span.start]), span) for span in spans)


def _allowable(nodes: Sequence[syntax.Declaration | syntax.Use | syntax.Parallel]) -> Iterator[Span]:
    for node in nodes:
        yield node.span
        if isinstance(node, syntax.Pipeline | syntax.Parallel):
            yield from _allowable(node.connections)
        elif isinstance(node, syntax.Task | syntax.Loop):
            yield from (statement.span for statement in node.statements)
