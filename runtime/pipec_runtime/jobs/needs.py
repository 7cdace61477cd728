"""What a try asks for, and what it was measured to use."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.graph.needs import ATTEMPT, BUILT_IN, OTHER_NAMES, amount
from pipec_model.graph.nodes import TaskNode
from pipec_model.values.cel.evaluate import ExpressionError, compile_expression

_MIB = 2**20


class Needs(Struct, frozen=True, omit_defaults=True):
    """`memory` is in bytes and `time` in seconds. `counts` holds the resources that the settings name."""

    cpus: int = 1
    memory: int | None = None
    gpus: int = 0
    time: float | None = None
    counts: dict[str, int] = {}

    @property
    def memory_mib(self) -> int | None:
        """Rounded up."""
        return None if self.memory is None else -(-self.memory // _MIB)


ONE_CPU = Needs()


class Usage(Struct, frozen=True, gc=False):
    """Of a step's process and all that it started. `peak_memory` is in bytes."""

    peak_memory: int | None
    cpu_seconds: float


def evaluate_needs(expressions: Mapping[str, str], variables: Mapping[str, Any]) -> Needs:
    """Raises `ValueError`."""
    amounts: dict[str, Any] = {}
    for name, text in expressions.items():
        try:
            amounts[name] = amount(name, compile_expression(text)(variables))
        except ExpressionError as error:
            raise ValueError(f"`{name}` cannot be worked out: {error.message}") from None
    counts = {name: count for name, count in amounts.items() if name not in BUILT_IN and count}
    return Needs(**{name: amounts[name] for name in BUILT_IN if name in amounts}, counts=counts)


def names_read(expression: str) -> set[str]:
    return {path.partition(".")[0] for path in compile_expression(expression).reads}


def fixed_amount(node: TaskNode, name: str, constants: Mapping[str, Any]) -> float | None:
    """What every try of the node needs of a resource. None if that depends on the try, or is no valid amount."""
    if not names_read(node.needs[name]).isdisjoint((ATTEMPT, *node.inputs)):
        return None
    try:
        return amount(name, compile_expression(node.needs[name])(constants))
    except (ValueError, ExpressionError):
        return None


def require_counts(counts: Mapping[str, float], limits: Mapping[str, int]) -> None:
    """Raises `ValueError` for counts that could never be granted. Its text goes on from "it needs"."""
    for name, count in counts.items():
        if name not in limits:
            known = [*BUILT_IN, *limits]
            advice = (
                f"there are {listed(known)}. For a count that runs share, add `{name} = N` to [resources] in pipec.toml"
            )
            if nearest := nearest_name(name, known) or OTHER_NAMES.get(name):
                advice = f"did you mean `{nearest}`?"
            raise ValueError(f"`{name}`, which is no resource; {advice}")
        if count > limits[name]:
            raise ValueError(f"{count:,} of `{name}`, but the `resources` setting has only {limits[name]:,}")
