"""How evaluating an expression or template fails, and the bound on its work.

Work is counted in steps. A step is about one node evaluated, or four bytes of memory made, so the one limit bounds both
time and size. Whatever can repeat or grow pays first, which leaves small expressions nothing to pay.
"""

import threading
from typing import Any

from pipec_model.errors import PipecError

MAX_STEPS = 100_000_000
ELEMENT_STEPS = 2
NEW_VALUE_STEPS = 10


class ExpressionError(PipecError):
    """An expression or template could not be evaluated."""

    def __init__(self, message: str) -> None:
        super().__init__("expression_failed", message)
        self.args = (message,)


class TooMuchWork(Exception):
    """Not an `ExpressionError` until it leaves the evaluation, so that `||` and `all` cannot absorb it."""

    def __str__(self) -> str:
        return f"it needs more than {MAX_STEPS:,} steps of work or memory; do this in a `python` or `shell` task"


class _Meter(threading.local):
    """An evaluation starts by setting `steps` to zero, and ends by clearing `known`: what it has worked out before."""

    def __init__(self) -> None:
        self.steps = 0
        self.known: dict[int | str, Any] = {}


meter = _Meter()


def spend(steps: int) -> None:
    meter.steps = spent = meter.steps + steps
    if spent > MAX_STEPS:
        raise TooMuchWork


def spend_on_text(length: int) -> None:
    spend(length // 4)


def spend_on_copy(value: Any) -> None:
    """Pay for a new text or list like this one, which would share its elements."""
    if isinstance(value, str):
        spend_on_text(len(value))
    elif isinstance(value, list | tuple):
        spend(len(value) * ELEMENT_STEPS)


def spend_on_reading(value: Any) -> None:
    """Pay for a search through a value, or a comparison with it."""
    if steps := weight(value) // 32:
        spend(steps)


def weight(value: Any) -> int:
    """The steps of writing a value out: a part that it holds twice counts twice."""
    if isinstance(value, str):
        return len(value) // 4
    if isinstance(value, int):
        return value.bit_length() // 16
    if not isinstance(value, _CONTAINERS):
        return 0
    if known := meter.known.get(id(value)):
        return int(known[0])
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    spend(len(parts))
    total = len(value) * NEW_VALUE_STEPS + sum(map(weight, parts))
    if total > 100 * NEW_VALUE_STEPS:
        # Keeping the value keeps its id from passing to another.
        meter.known[id(value)] = total, value
    return total


_CONTAINERS = (list, tuple, dict, range)
