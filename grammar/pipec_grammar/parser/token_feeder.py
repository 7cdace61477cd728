"""Feeds one declaration, expression or type to Lark's parser, token by token."""

from collections.abc import Container, Sequence
from typing import Any

from lark import UnexpectedToken

from pipec_grammar.errors import MAX_DEPTH, too_deep
from pipec_grammar.parser.expression_builder import Nested
from pipec_grammar.parser.tables import load_parser
from pipec_grammar.parser.terminals import END, closes_type, ends_declaration, terminal_of, terminals
from pipec_grammar.syntax_errors.error_context import ErrorContext
from pipec_grammar.tokens import CLOSING, READ_BEFORE, Token

# No tree within the depth limit needs a stack this high, so brackets that only open are refused early.
_MAX_STACK = 20 * MAX_DEPTH


class Unexpected(Exception):
    def __init__(self, context: ErrorContext) -> None:
        self.context = context


class TokenFeeder:
    """One try at a rule of the grammar, from `tokens[index]`. Afterwards `index` is where it ended or failed.

    With `movable` false, the result has spans that are not its tokens', and so would not follow an edit.
    """

    def __init__(self, rule: str, tokens: Sequence[Token], index: int = 0) -> None:
        self.index = self._first = index
        self.movable = True
        self._rule = rule
        self._tokens = tokens
        self._parser: Any = load_parser().parse_interactive("", start=rule)
        self._brackets: list[Token] = []
        self._statement: int | None = None

    def assume(self, tokens: Sequence[Token]) -> None:
        """Act as if these came first, so as to start in the middle of a declaration."""
        for token in tokens:
            self._feed(token, self._parser.choices())

    def read(self) -> Any:
        """Raises `Unexpected` at a token that the grammar refuses, and `ParseError` for any other mistake."""
        parser = self._parser
        try:
            while True:
                token, choices = self._tokens[self.index], parser.choices()
                self._measure_statement()
                if token.kind == "end" or (not self._brackets and self._ends_before(token, choices)):
                    return parser.feed_token(Token("end", "", token.span, type=END))
                if token.parsed and READ_BEFORE in choices:
                    self._skip_statements()
                    token, choices = self._tokens[self.index], parser.choices()
                self._feed(token, choices)
                if token.type in ("USE", "LET") and self._brackets:
                    token.parsed, self._statement = None, self.index
                self.index += 1
        except UnexpectedToken:
            raise Unexpected(self._context(choices)) from None

    def _measure_statement(self) -> None:
        """A `use` or `let` reaches up to the token on which the parser makes its tree."""
        if self._statement is not None:
            keyword = self._tokens[self._statement]
            if keyword.parsed:
                self._statement = None
            else:
                keyword.length = self.index - self._statement

    def _skip_statements(self) -> None:
        """Take a run of statements as they were read before, but for the last, which a mistake after it looks at."""
        tokens, index, run = self._tokens, self.index, []
        while isinstance((token := tokens[index]).parsed, Nested):
            following = index + token.length
            following += tokens[following].text == ";"
            if not isinstance(tokens[following].parsed, Nested):
                break
            run.append(token.parsed)
            index = following
        if run:
            self._parser.feed_token(Token("word", "use", token.span, type=READ_BEFORE, parsed=run))
            # Only now: the parser may have refused the run, and the mistake is then at its start.
            self.index, self._statement = index, None

    def _ends_before(self, token: Token, choices: Container[str]) -> bool:
        return self._rule == "declaration" and ends_declaration(self._tokens[self.index - 1], token, choices)

    def _feed(self, token: Token, choices: Container[str]) -> None:
        token.type = terminal_of(token, self._tokens[self.index + 1], choices)
        if closes_type(token, choices):
            self.movable = False
            for symbol in token.characters():
                self._feed(symbol, self._parser.choices())
            return
        self._parser.feed_token(token)
        if token.text in CLOSING:
            self._brackets.append(token)
        elif token.text in (")", "]", "}"):
            self._brackets.pop()
        if len(self._parser.parser_state.state_stack) > _MAX_STACK:
            raise too_deep(token.span)

    def _context(self, choices: Container[str]) -> ErrorContext:
        spelling = {terminal: text for text, terminal in terminals().items()}
        expected = frozenset(spelling.get(terminal, terminal) for terminal in self._parser.accepts() - {READ_BEFORE})
        bracket = self._brackets[-1] if self._brackets else None
        # The parser may have closed an expression before it refused the token, so ask the state that it was in.
        in_expression = terminals()["&&"] in choices
        return ErrorContext(self._tokens, self._first, self.index, expected, bracket, self._rule, in_expression)
