"""Feeds one declaration, expression or type to the parser, token by token."""

from collections.abc import Container, Sequence
from typing import Any

from pipec_grammar.errors import MAX_DEPTH, too_deep
from pipec_grammar.parser.expression_builder import Nested
from pipec_grammar.parser.machine import machine_for
from pipec_grammar.parser.tables import END
from pipec_grammar.parser.terminals import closes_type, ends_declaration, terminal_of, terminals
from pipec_grammar.syntax_errors.error_context import ErrorContext
from pipec_grammar.tokens import CLOSING, READ_BEFORE, Token

# No tree within the depth limit needs a stack this high, so brackets that only open are refused early.
_MAX_STACK = 20 * MAX_DEPTH
_BRACKETS = {*CLOSING, *CLOSING.values()}


class Unexpected(Exception):
    def __init__(self, context: ErrorContext) -> None:
        self.context = context


def statements_read_before(tokens: Sequence[Token], index: int, most: int) -> tuple[list[Nested[Any]], int]:
    """The run of them from `index` on, and where it ends, which is not past `most`.

    The last is left out, since a mistake after it looks at it.
    """
    run = []
    while isinstance((token := tokens[index]).parsed, Nested):
        following = index + token.length
        following += tokens[following].text == ";"
        if following > most or not isinstance(tokens[following].parsed, Nested):
            break
        run.append(token.parsed)
        index = following
    return run, index


class TokenFeeder:
    """One try at a rule of the grammar, from `tokens[index]`. Afterwards `index` is where it ended or failed.

    With `movable` false, the result has spans that are not its tokens', and so would not follow an edit.
    """

    def __init__(self, rule: str, tokens: Sequence[Token], index: int = 0) -> None:
        self.index = self._first = index
        self.movable = True
        self._rule = rule
        self._tokens = tokens
        self._machine = machine_for(rule)
        self._stack = [self._machine.start]
        self._values: list[Any] = [None]
        self._brackets: list[Token] = []

    def assume(self, tokens: Sequence[Token]) -> None:
        """Act as if these came first, so as to start in the middle of a declaration. They open its body."""
        for token in tokens:
            self._give(token, terminal_of(token, token, self._choices()))
        self._brackets += [token for token in tokens if token.text == "{"]

    def read(self) -> Any:
        """Raises `Unexpected` at a token that the grammar refuses, and `ParseError` for any other mistake."""
        # Most of a large check is spent in this loop, so it calls as little as it can.
        tokens, stack, values, brackets = self._tokens, self._stack, self._values, self._brackets
        states, feed, statement = self._machine.states, self._machine.feed, None
        while True:
            index = self.index
            token, choices = tokens[index], states[stack[-1]]
            # A `use` or `let` reaches up to the token on which the parser makes its tree.
            if statement is not None and not tokens[statement].parsed:
                tokens[statement].length = index - statement
            if token.kind == "end" or (not brackets and END in choices and self._ends_before(token, choices)):
                self._give(Token("end", "", token.span), END)
                return values[-1]
            if token.parsed and READ_BEFORE in choices and self._skip_statements():
                index, statement = self.index, None
                token, choices = tokens[index], states[stack[-1]]
            text = token.text
            terminal = token.type = terminal_of(token, tokens[index + 1], choices)
            if text == ">=" and closes_type(token, choices):
                self.movable = False
                for symbol in token.characters():
                    self._give(symbol, terminals()[symbol.text])
            elif not feed(stack, terminal, values, token):
                raise Unexpected(self._context(choices))
            elif text in _BRACKETS:
                if text in CLOSING:
                    brackets.append(token)
                else:
                    brackets.pop()
            elif terminal in ("USE", "LET") and brackets:
                token.parsed, statement = None, index
            if len(stack) > _MAX_STACK:
                raise too_deep(token.span)
            self.index = index + 1

    def _choices(self) -> dict[str, int]:
        return self._machine.states[self._stack[-1]]

    def _skip_statements(self) -> bool:
        run, index = statements_read_before(self._tokens, self.index, len(self._tokens))
        if run:
            self._give(Token("word", "use", self._tokens[index].span, parsed=run), READ_BEFORE)
            # Only now: the parser may have refused the run, and the mistake is then at its start.
            self.index = index
        return bool(run)

    def _ends_before(self, token: Token, choices: Container[str]) -> bool:
        return self._rule == "declaration" and ends_declaration(self._tokens[self.index - 1], token, choices)

    def _give(self, token: Token, terminal: str) -> None:
        choices, token.type = self._choices(), terminal
        if not self._machine.feed(self._stack, terminal, self._values, token):
            raise Unexpected(self._context(choices))

    def _context(self, choices: Container[str]) -> ErrorContext:
        spelling = {terminal: text for text, terminal in terminals().items()}
        accepted = self._machine.accepted(self._stack) - {READ_BEFORE}
        expected = frozenset(spelling.get(terminal, terminal) for terminal in accepted)
        bracket = self._brackets[-1] if self._brackets else None
        # The parser may have closed an expression before it refused the token, so ask the state that it was in.
        in_expression = terminals()["&&"] in choices
        return ErrorContext(self._tokens, self._first, self.index, expected, bracket, self._rule, in_expression)
