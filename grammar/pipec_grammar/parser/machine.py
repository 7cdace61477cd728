"""Runs the LALR tables, and calls the builder for each rule that they apply."""

from collections.abc import Callable
from functools import cache, partial
from operator import itemgetter
from typing import Any

from pipec_grammar.parser.syntax_builder import SyntaxBuilder
from pipec_grammar.parser.tables import END, Rule, load_tables
from pipec_grammar.tokens import Token

_Build = Callable[[list[Any]], Any]


class Machine:
    """For one of the rules that can be parsed alone. The caller holds the stacks of a parse."""

    def __init__(self, rule: str) -> None:
        tables, builder = load_tables(), SyntaxBuilder()
        self.start, self._last = tables.starts[rule]
        self.states = tables.states
        self._rules = [(each.symbol, each.size, *_builders(each, builder)) for each in tables.rules]

    def feed(
        self, stack: list[int], terminal: str, values: list[Any] | None = None, token: Token | None = None
    ) -> bool:
        """Whether the terminal was taken. `values` has what led to each state. Without it, no tree is built."""
        states, rules = self.states, self._rules
        while (action := states[stack[-1]].get(terminal)) is not None:
            if action >= 0:
                stack.append(action)
                if values is not None:
                    values.append(token)
                return True
            symbol, size, from_one, from_list = rules[~action]
            if from_list:
                first = len(stack) - size
                stack[first:] = (states[stack[first - 1]][symbol],)
                if values is not None:
                    values[first:] = (from_list(values[first:]),)
            else:
                stack[-1] = states[stack[-2]][symbol]
                if from_one and values is not None:
                    values[-1] = from_one(values[-1])
            if terminal == END and stack[-1] == self._last:
                return True
        return False

    def accepted(self, stack: list[int]) -> set[str]:
        """The terminals that can come next."""
        return {each for each in self.states[stack[-1]] if each.isupper() and self.feed(stack.copy(), each)}


@cache
def machine_for(rule: str) -> Machine:
    return Machine(rule)


def _builders(rule: Rule, builder: SyntaxBuilder) -> tuple[Callable[[Any], Any] | None, _Build | None]:
    """The function for a rule of one value, or else that for its list of values."""
    method: Any = getattr(builder, rule.method) if rule.method else None
    if rule.symbol.startswith("_") or "*" in rule.layout:
        return None, partial(_build_spread, rule.layout, method)
    if rule.layout == ".":
        return method, None
    if "-" not in rule.layout:
        return None, lambda values: method(*values)
    pick = itemgetter(*(rule.layout.count(".", 0, at) if mark == "." else -1 for at, mark in enumerate(rule.layout)))
    return None, lambda values: method(*pick([*values, None]))


def _build_spread(layout: str, method: Callable[..., Any] | None, values: list[Any]) -> Any:
    # A long repetition grows in place.
    parts, at = (values[0], 1) if layout[:1] == "*" else ([], 0)
    if "*" not in layout[at:] and "-" not in layout:
        parts += values[at:]
    else:
        for mark in layout[at:]:
            parts += [None] if mark == "-" else [values[at]] if mark == "." else values[at]
            at += mark != "-"
    return method(*parts) if method else parts
