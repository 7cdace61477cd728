"""Expressions that read connections, some of which may be dead.

An edge's alias, such as `Split.half`, is one variable. An expression is dead if anything that it names is, except that
`a ?? b` falls back on `b` where `a` is dead, and needs `b` only then or when `a` is null.
"""

from collections.abc import Collection, Mapping
from typing import Any

from pipec_grammar.expression import Binary, Call, Expression, Name, Select
from pipec_model.values.cel.evaluate import Builder, Compiled, Run, compile_expression, parsed
from pipec_model.values.cel.functions import macro_variable
from pipec_model.values.cel.paths import parts_of, path_of

NONE_DEAD = frozenset[str]()


class DeadValue(Exception):
    """The expression needed a dead connection. It is no `ExpressionError`, which `&&` and `||` may hide."""


class WiredExpression:
    """`reads` are the names that it reads besides its `aliases`, in the form of `Compiled.reads`."""

    def __init__(self, text: str, aliases: Collection[str]) -> None:
        self.text = text
        self.tree = parsed(text)
        self.reads = {name for name in compile_expression(text).reads if name.partition(".")[0] not in aliases}
        self.alias_at = _aliases_in(self.tree, aliases)
        self._compiled: dict[frozenset[str], tuple[bool, Compiled]] = {}

    def __call__(self, variables: Mapping[str, Any], dead: frozenset[str] = NONE_DEAD) -> Any:
        """Raises `DeadValue` or `ExpressionError`."""
        return self._given(dead)[1](variables)

    def is_dead(self, dead: frozenset[str]) -> bool:
        """Whatever the values. Otherwise it may still turn out dead, if the left of a `??` is null."""
        return self._given(dead)[0]

    def _given(self, dead: frozenset[str]) -> tuple[bool, Compiled]:
        if dead not in self._compiled:
            builder = WiredBuilder(self, dead)
            self._compiled[dead] = builder.is_dead(self.tree), Compiled(self.tree, builder)
        return self._compiled[dead]


class WiredBuilder(Builder):
    def __init__(self, expression: WiredExpression, dead: frozenset[str]) -> None:
        super().__init__()
        self._alias_at = expression.alias_at
        self._dead = dead
        self._is_dead: dict[int, bool] = {}

    def is_dead(self, node: Expression) -> bool:
        if not self._dead:
            return False
        if id(node) in self._alias_at:
            return self._alias_at[id(node)] in self._dead
        if id(node) not in self._is_dead:
            combine = all if isinstance(node, Binary) and node.operator == "??" else any
            self._is_dead[id(node)] = combine(map(self.is_dead, parts_of(node)))
        return self._is_dead[id(node)]

    def build(self, node: Expression) -> Run:
        if self.is_dead(node):
            return _raise_dead
        if alias := self._alias_at.get(id(node)):
            return super().build(Name(node.span, alias))
        match node:
            case Binary(_, "??", left, right) if self._dead:
                return _or_else(self.build(left), self.build(right))
            case Call(_, None, Name(_, "has"), (Select() as port,)) if id(port) in self._alias_at:
                return lambda _: True
        return super().build(node)


def _aliases_in(expression: Expression, aliases: Collection[str]) -> dict[int, str]:
    """By the identity of each part that is an alias. The longest path wins, and a macro's variable hides any."""
    found = {}
    pending: list[tuple[Expression, tuple[str, ...]]] = [(expression, ())]
    while pending and aliases:
        node, bound = pending.pop()
        if (path := path_of(node)) and path[0] not in bound and ".".join(path) in aliases:
            found[id(node)] = ".".join(path)
        elif isinstance(node, Call) and node.target and (variable := macro_variable(node)):
            pending += [(node.target, bound), *((each, (*bound, variable)) for each in node.arguments)]
        else:
            pending += [(each, bound) for each in parts_of(node)]
    return found


def _raise_dead(_: Mapping[str, Any]) -> Any:
    raise DeadValue


def _or_else(first: Run, second: Run) -> Run:
    def run(variables: Mapping[str, Any]) -> Any:
        try:
            value = first(variables)
        except DeadValue:
            value = None
        return second(variables) if value is None else value

    return run
