"""The ways in which text fails to become a tree, and the limits on it."""

from pipec_grammar.diagnostic import Code, Diagnostic
from pipec_grammar.source import Source, Span

SYNTAX_ERROR = Code("P0001", "syntax.error")
BAD_ENCODING = Code("P0002", "syntax.encoding")
PAST_LIMIT = Code("P0003", "syntax.limit")

MAX_SOURCE_BYTES = 64 * 1024 * 1024
MAX_TOKENS = 2_000_000
MAX_DEPTH = 200
MAX_MISTAKES = 200
MAX_SECONDS = 100 * 365 * 86_400


class ParseError(Exception):
    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message)
        self.diagnostic = diagnostic


def syntax_error(span: Span, message: str, *, help: str) -> ParseError:
    return ParseError(SYNTAX_ERROR.at(span, message, help=help))


def too_large(source: Source, reason: str) -> ParseError:
    help = "split it, and keep data in files of its own"
    return ParseError(PAST_LIMIT.at(source.span(0, 0), f"this file {reason}", help=help))


def too_deep(span: Span) -> ParseError:
    message = f"this is nested more than {MAX_DEPTH} levels deep"
    help = "split it into smaller parts; each operator in a chain such as `a + b + c` is one level"
    return ParseError(PAST_LIMIT.at(span, message, help=help))
