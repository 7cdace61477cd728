"""Follows a declaration without building a tree, so that many repairs can be tried quickly."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from pipec_grammar.parser.machine import machine_for
from pipec_grammar.parser.tables import END
from pipec_grammar.parser.terminals import closes_type, ends_declaration, terminal_of
from pipec_grammar.parser.token_feeder import statements_read_before
from pipec_grammar.tokens import CLOSING, READ_BEFORE, Token


class Progress(NamedTuple):
    """What the parser knows after some tokens: its stack, how many brackets are open, and the last token."""

    stack: list[int]
    depth: int
    last: Token

    @classmethod
    def before(cls, token: Token) -> "Progress":
        return cls([machine_for("declaration").start], 0, token)

    @property
    def choices(self) -> Container[str]:
        return machine_for("declaration").states[self.stack[-1]]

    def after(self, token: Token, following: Token) -> "Progress | None":
        """None if the parser would refuse the token."""
        if closes_type(token, self.choices):
            closer, equals = token.characters()
            closed = self.after(closer, equals)
            return closed and closed.after(equals, following)
        stack = _shift(self.stack, terminal_of(token, following, self.choices))
        return Progress(stack, self.depth + _DEPTH_CHANGES.get(token.text, 0), token) if stack else None

    def past_statements(self, tokens: Sequence[Token], index: int, most: int) -> "tuple[Progress, int]":
        """Skip the statements from `index` that were read before, up to `most`. Also gives the index after them."""
        if tokens[index].parsed and READ_BEFORE in self.choices:
            run, end = statements_read_before(tokens, index, most)
            if run and (stack := _shift(self.stack, READ_BEFORE)):
                return Progress(stack, self.depth, tokens[end - 1]), end
        return self, index

    def ends_before(self, token: Token) -> bool:
        """Whether the tokens so far are a whole declaration, which `token` is no part of."""
        is_over = token.kind == "end" or (not self.depth and ends_declaration(self.last, token, self.choices))
        return is_over and _shift(self.stack, END) is not None


_DEPTH_CHANGES = dict.fromkeys(CLOSING, 1) | dict.fromkeys(CLOSING.values(), -1)


def _shift(stack: list[int], terminal: str) -> list[int] | None:
    after = stack.copy()
    return after if machine_for("declaration").feed(after, terminal) else None
