"""Guards as whole numbers, so that combining two costs one operation however many decisions there are.

Each decision owns a field of bits, one for each outcome, with a spare bit above it. A guard sets the bits of the
outcomes that it rules out: 0 allows everything, `|` intersects two guards and `&` unites them. Adding 1 to a full field
carries into its spare bit, so one addition finds every decision at which nothing is left.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import and_

from msgspec import Struct

from pipec_compiler.ir.wiring import Edge, Node
from pipec_compiler.topology.shape import Shape
from pipec_grammar.diagnostic import listed
from pipec_model.graph.nodes import ERROR, OK

Guard = int
ANYTHING: Guard = 0


class Decisions:
    """A pipeline's switches, and its nodes whose `error` is connected."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._fields: dict[str, tuple[int, dict[str, int]]] = {}
        self._lowest = self._spare = 0
        offset, handled = 0, {edge.source for edge in shape.edges if edge.port == ERROR}
        for name in shape.order:
            node = shape.nodes[name]
            outcomes = list(node.outputs) if node.kind == "switch" else [OK]
            if name in handled:
                outcomes.append(ERROR)
            if len(outcomes) > 1:
                self._fields[name] = offset, {outcome: bit for bit, outcome in enumerate(outcomes)}
                self._lowest |= 1 << offset
                self._spare |= 1 << (offset + len(outcomes))
                offset += len(outcomes) + 1
        self._outcomes = self._spare - self._lowest
        self._names = list(self._fields)

    def __len__(self) -> int:
        return len(self._names)

    def outcomes(self, decision: str, guard: Guard = ANYTHING) -> list[str]:
        """The outcomes of a decision that a guard allows."""
        offset, bits = self._fields[decision]
        ruled_out = guard >> offset
        return [outcome for outcome, bit in bits.items() if not ruled_out >> bit & 1]

    def last_narrowed(self, guard: Guard) -> str | None:
        """The latest decision at which a guard rules something out."""
        return self._owner(guard.bit_length() - 1) if guard else None

    def narrow(self, guard: Guard, edge: Edge) -> Guard:
        """What is still possible once an edge from a node with this guard has delivered."""
        if edge.source not in self._fields or self._shape.starts_pass(edge):
            return guard
        offset, bits = self._fields[edge.source]
        if edge.port in bits:
            return guard | ((1 << len(bits)) - 1 - (1 << bits[edge.port])) << offset
        return guard | 1 << (offset + bits[ERROR]) if ERROR in bits else guard

    def is_impossible(self, guard: Guard) -> bool:
        return bool(self._exhausted(guard))

    def first_conflict(self, guard: Guard) -> str:
        """The earliest decision at which an impossible guard leaves no outcome."""
        return self._owner(lowest_position(self._exhausted(guard)))

    def exclusive_with_later(self, guards: Sequence[Guard]) -> Iterator[int]:
        """For each guard, the positions of the later ones that are exclusive with it, as a set of bits.

        Whole runs of guards are accepted or dismissed at once, which is quickest when they are sorted.
        """
        everything = None
        later_unions = list(accumulate(reversed(guards[1:]), and_))
        for position, guard in enumerate(guards):
            if not later_unions or self._exhausted(guard | later_unions.pop()):
                yield (1 << len(guards)) - (2 << position)
                continue
            everything = everything or _run(guards, 0, len(guards))
            narrowed = (guard + self._outcomes) & self._spare
            found, pending = 0, [everything] if narrowed else []
            while pending:
                run = pending.pop()
                if run.end <= position + 1 or not self._exhausted(guard | run.intersection) & narrowed:
                    continue
                if run.start > position and self._exhausted(guard | run.union):
                    found |= (1 << run.end) - (1 << run.start)
                else:
                    pending += run.halves
            yield found

    def _exhausted(self, guard: Guard) -> int:
        return (guard + self._lowest) & self._spare

    def _owner(self, bit: int) -> str:
        return self._names[bisect(self._names, bit, key=lambda name: self._fields[name][0]) - 1]


def described(node: Node, outcomes: list[str]) -> str:
    """Branches of a decision, in words that follow "when"."""
    decision, conditions = node.name, list(node.conditions.values())
    if conditions and ERROR not in outcomes:
        none = f"`{conditions[0]}` is false" if len(conditions) == 1 else f"none of {listed(conditions, 'or')} is true"
        return " or ".join(f"`{node.conditions[x]}` is true" if x in node.conditions else none for x in outcomes)
    if outcomes == [OK]:
        return f"`{decision}` succeeds"
    return f"`{decision}` leaves by {listed(outcomes, 'or')}"


def lowest_position(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


class _Run(Struct, frozen=True):
    start: int
    end: int
    union: Guard
    intersection: Guard
    halves: "tuple[_Run, ...]" = ()


def _run(guards: Sequence[Guard], start: int, end: int) -> _Run:
    if end - start == 1:
        return _Run(start, end, guards[start], guards[start])
    middle = (start + end) // 2
    left, right = _run(guards, start, middle), _run(guards, middle, end)
    return _Run(start, end, left.union & right.union, left.intersection | right.intersection, (left, right))
