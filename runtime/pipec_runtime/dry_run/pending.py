"""Values still to come, and how far an expression can be worked out without them.

A list or record may hold such values beside known ones. So `samples.filter(s, s.kind == "tumour")` is known, though
some sample's `bam` is not, and only the steps that get that `bam` are unknown.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from math import inf
from typing import Any

from msgspec import Struct

from pipec_grammar.expression import Binary, Call, Expression, Unary
from pipec_model.values.cel.evaluate import Compiled, ExpressionError, Run
from pipec_model.values.cel.functions import macro_variable
from pipec_model.values.cel.paths import parts_of
from pipec_runtime.jobs.job import Reads
from pipec_runtime.plan.expressions import WiredBuilder
from pipec_runtime.scheduler.joins import Evaluation

_WORTH_REMEMBERING = 16


class Pending(Struct, frozen=True):
    """Stands for a value that only running `step` would tell."""

    step: str


class PendingSearch:
    """Looks through a large value only once, however many steps share it."""

    def __init__(self) -> None:
        self._found: dict[int, tuple[Any, Pending | None]] = {}

    def within(self, value: Any, depth: float = inf) -> Pending | None:
        if isinstance(value, Pending):
            return value
        if type(value) not in (list, dict) or not depth:
            return None
        elements = value.values() if isinstance(value, dict) else value
        if depth < inf or len(value) < _WORTH_REMEMBERING:
            return self.among(elements, depth - 1)
        if id(value) not in self._found:
            self._found[id(value)] = value, self.among(elements)
        return self._found[id(value)][1]

    def among(self, values: Iterable[Any], depth: float = inf) -> Pending | None:
        return next((found for value in values if (found := self.within(value, depth))), None)

    def in_reads(self, reads: Reads, names: Collection[str] | None = None) -> Pending | None:
        """Among all that a step reads, or among the `names` that one expression does."""
        return self.among(
            value
            for root, values in (("", reads.inputs), ("state.", reads.state), ("vars.", reads.vars))
            for name, value in values.items()
            if names is None or root + name in names or f"{root}*" in names
        )

    def value(self, evaluation: Evaluation) -> Any:
        """An argument's value, with a `Pending` for each part that cannot be told. Raises as `Evaluation` does."""
        pending = self.among(evaluation.variables.values())
        if pending is None:
            return evaluation.value()
        builder = _PartialBuilder(evaluation, self, pending)
        return Compiled(evaluation.argument.expression.tree, builder)(evaluation.variables)


class _Needed(Exception):
    def __init__(self, pending: Pending) -> None:
        self.pending = pending


class _PartialBuilder(WiredBuilder):
    """Most operations refuse a `Pending` as being of the wrong type, so any error is put down to the first one."""

    def __init__(self, evaluation: Evaluation, search: PendingSearch, first: Pending) -> None:
        super().__init__(evaluation.argument.expression, evaluation.dead)
        self._search = search
        self._first = first
        self._depths: dict[int, float] = {}

    def build(self, node: Expression) -> Run:
        self._depths.update((id(operand), depth) for operand, depth in _looked_into(node))
        depth = self._depths.pop(id(node), None)
        run = super().build(node)

        def partly(variables: Mapping[str, Any]) -> Any:
            try:
                value = run(variables)
            except _Needed as needed:
                value = needed.pending
            except ExpressionError:
                value = self._first
            if depth is not None and (pending := self._search.within(value, depth)):
                raise _Needed(pending)
            return value

        return partly


def _looked_into(node: Expression) -> Iterator[tuple[Expression, float]]:
    """The operands in which an operation might take a `Pending` for a value, and how deep it looks into each."""
    match node:
        case Binary(_, "??", left, _):
            yield left, 0
        case Binary(_, "+" | "&&" | "||", _, _):
            pass
        case Call() if macro_variable(node):
            yield from ((each, inf) for each in node.arguments[1:] if node.function.text != "map")
        case Call(_, _, function, arguments) if function.text == "size" or (
            function.text == "flatten" and not arguments
        ):
            yield from ((each, function.text == "flatten") for each in parts_of(node))
        case Binary() | Unary() | Call() if not (isinstance(node, Call) and node.function.text == "has"):
            yield from ((each, inf) for each in parts_of(node))
