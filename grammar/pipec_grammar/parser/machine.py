"""Runs the LALR tables, and calls the builder for each rule that they apply."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from pipec_grammar.parser.syntax_builder import SyntaxBuilder
from pipec_grammar.parser.tables import END, Rule, load_tables
from pipec_grammar.tokens import Token

# A state, the stack below it, the value that led to that state, and the height. Stacks share their lower parts, so
# keeping one costs nothing.
Stack = tuple[int, Any, Any, int]

_Build = Callable[..., Any]


class Machine:
    """For one of the rules that can be parsed alone. It holds no state of a parse."""

    def __init__(self, rule: str) -> None:
        tables, builder = load_tables(), SyntaxBuilder()
        first, self._last = tables.starts[rule]
        self.start: Stack = first, None, None, 1
        self.states = tables.states
        self._rules = [(each.symbol, each.size, _builder_of(each, builder)) for each in tables.rules]

    def feed(self, stack: Stack, terminal: str, token: Token | None) -> tuple[Stack, bool]:
        """The stack afterwards, and whether the terminal was taken. With no token, no tree is built."""
        states, rules = self.states, self._rules
        while (action := states[stack[0]].get(terminal)) is not None:
            if action >= 0:
                return (action, stack, token, stack[3] + 1), True
            symbol, size, build = rules[~action]
            if size == 1:
                _, stack, value, _ = stack
                if build and token:
                    value = build(value)
            else:
                values = []
                for _ in range(size):
                    _, stack, value, _ = stack
                    values.append(value)
                value = build(*values[::-1]) if build and token else None
            stack = states[stack[0]][symbol], stack, value, stack[3] + 1
            if stack[0] == self._last and terminal == END:
                return stack, True
        return stack, False

    def accepted(self, stack: Stack) -> set[str]:
        """The terminals that can come next."""
        return {each for each in self.states[stack[0]] if each.isupper() and self.feed(stack, each, None)[1]}


@cache
def machine_for(rule: str) -> Machine:
    return Machine(rule)


def _builder_of(rule: Rule, builder: SyntaxBuilder) -> _Build | None:
    method: _Build | None = getattr(builder, rule.method) if rule.method else None
    if not rule.layout.strip(".") and not rule.symbol.startswith("_"):
        return method
    return partial(_build_spread, rule.layout, method)


def _build_spread(layout: str, method: _Build | None, *values: Any) -> Any:
    # A long repetition grows in place.
    parts, at = (values[0], 1) if layout[:1] == "*" else ([], 0)
    for mark in layout[at:]:
        if mark == "-":
            parts.append(None)
            continue
        if mark == ".":
            parts.append(values[at])
        else:
            parts += values[at]
        at += 1
    return method(*parts) if method else parts
