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
    steps = 0


# Each evaluation starts by setting `meter.steps` to zero.
meter = _Meter()


def spend(steps: int) -> None:
    meter.steps = spent = meter.steps + steps
    if spent > MAX_STEPS:
        raise TooMuchWork


def spend_on_text(length: int) -> None:
    spend(max(length, 0) // 4)


def spend_on_value(value: Any, copies: int = 1) -> None:
    """Pay for a value as it would be written out: a part that it holds twice counts twice."""
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            spend_on_text(len(part) * copies)
        elif isinstance(part, list | tuple | dict):
            spend(len(part) * NEW_VALUE_STEPS * copies)
            pending += [*part, *part.values()] if isinstance(part, dict) else part
