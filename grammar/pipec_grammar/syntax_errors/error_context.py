"""The place where the parser stopped, and the means to speak of it."""

from collections.abc import Sequence

from msgspec import Struct

from pipec_grammar.diagnostic import Diagnostic, Edit, Fix
from pipec_grammar.errors import SYNTAX_ERROR
from pipec_grammar.source import Span
from pipec_grammar.tokens import Token


class ErrorContext(Struct, frozen=True):
    """Where the parser stopped: it began `rule` at `tokens[first]`, and could not take `tokens[index]`.

    `expected` holds keywords and symbols as they are written, and the grammar's names for the other terminals.
    `bracket` is the innermost one still open.
    """

    tokens: Sequence[Token]
    first: int
    index: int
    expected: frozenset[str]
    bracket: Token | None
    rule: str
    in_expression: bool

    @property
    def found(self) -> Token:
        return self.at(0)

    @property
    def in_pipeline(self) -> bool:
        return "use" in self.expected

    @property
    def in_task(self) -> bool:
        return "shell" in self.expected

    def at(self, distance: int) -> Token:
        return self.tokens[max(0, min(self.index + distance, len(self.tokens) - 1))]

    def touches(self, distance: int) -> bool:
        """Whether the token at this distance follows the one before it with no space."""
        return self.at(distance - 1).span.end == self.at(distance).span.start


def mistake(span: Span, message: str, help: str, *, instead: str | None = None) -> Diagnostic:
    fix = None if instead is None else Fix(f"Change to `{instead}`", (Edit(span, instead),))
    return SYNTAX_ERROR.at(span, message, help=help, fix=fix)


def shown(token: Token) -> str:
    if token.kind in ("end", "STRING"):
        return "a string" if token.text else "the end of the text"
    return f"`{token.text}`" if len(token.text) <= 40 else f"`{token.text[:40]}...`"
