"""Runs Lark's table over a declaration without building a tree, so that many repairs can be tried quickly.

This is the only module that reads the table itself, which is why Lark's version has an upper bound.
"""

from collections.abc import Container
from functools import cache
from typing import Any, NamedTuple

from pipec_grammar.parser.tables import load_parser
from pipec_grammar.parser.terminals import END, closes_type, ends_declaration, terminal_of
from pipec_grammar.tokens import CLOSING, Token

# A state of the parser, and the stack below it. Stacks share their lower parts, so keeping one costs nothing.
_Stack = tuple[int, Any]


class Progress(NamedTuple):
    """What the parser knows after some tokens: its stack, how many brackets are open, and the last token."""

    stack: _Stack
    depth: int
    last: Token

    @classmethod
    def before(cls, token: Token) -> "Progress":
        return cls((_table().start_state, None), 0, token)

    @property
    def choices(self) -> Container[str]:
        choices: Container[str] = _table().states[self.stack[0]]
        return choices

    def after(self, token: Token, following: Token) -> "Progress | None":
        """None if the parser would refuse the token."""
        if closes_type(token, self.choices):
            closer, equals = token.characters()
            closed = self.after(closer, equals)
            return closed and closed.after(equals, following)
        stack = _shift(self.stack, terminal_of(token, following, self.choices))
        return stack and Progress(stack, self.depth + _DEPTH_CHANGES.get(token.text, 0), token)

    def ends_before(self, token: Token) -> bool:
        """Whether the tokens so far are a whole declaration, which `token` is no part of."""
        is_over = token.kind == "end" or (not self.depth and ends_declaration(self.last, token, self.choices))
        return is_over and _shift(self.stack, END) is not None


_DEPTH_CHANGES = dict.fromkeys(CLOSING, 1) | dict.fromkeys(CLOSING.values(), -1)


@cache
def _table() -> Any:
    parser: Any = load_parser().parse_interactive("", start="declaration")
    return parser.parser_state.parse_conf


def _shift(stack: _Stack, terminal: str) -> _Stack | None:
    table = _table()
    while entry := table.states[stack[0]].get(terminal):
        target = entry[1]
        if isinstance(target, int):
            return target, stack
        for _ in target.expansion:
            stack = stack[1]
        stack = table.states[stack[0]][target.origin.name][1], stack
        if terminal == END and stack[0] == table.end_state:
            return stack
    return None
