"""What a try asks for, and what it was measured to use."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from pipec_model.graph.needs import BUILT_IN, amount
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
