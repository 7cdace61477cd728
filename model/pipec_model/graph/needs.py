"""What a task may ask for with `needs`. The checker and the runtime both judge an amount here."""

from datetime import timedelta
from math import ceil

from pipec_model.graph.nodes import StageNode, TaskNode

CPUS, MEMORY, GPUS, TIME = BUILT_IN = ("cpus", "memory", "gpus", "time")
# The name under which an expression reads the number of the try.
ATTEMPT = "attempt"

MAX_UNITS = 100_000
MAX_MEMORY = 10**15
MAX_TIME = timedelta(days=365)

_LEAST_MEMORY = 10**6


def needs_of(node: TaskNode) -> dict[str, str]:
    """The node's expressions. `slots` is the older way to write `cpus`."""
    if isinstance(node, StageNode) and node.slots != 1:
        return {CPUS: str(min(node.slots, MAX_UNITS))} | node.needs
    return node.needs


def amount(name: str, value: object) -> float:
    """A whole number, or seconds for `time`. Raises `ValueError`, saying what is wrong with the value."""
    if name == TIME:
        if not isinstance(value, timedelta) or not timedelta(0) < value <= MAX_TIME:
            shown = f"{value.total_seconds():g}s" if isinstance(value, timedelta) else repr(value)
            raise ValueError(f"`time` must be a duration above zero and up to {MAX_TIME.days}d, not {shown}")
        return value.total_seconds()
    if name == MEMORY:
        if not isinstance(value, int | float) or not _LEAST_MEMORY <= value <= MAX_MEMORY:
            raise ValueError(f"`memory` must be a size from 1MB to 1000TB, such as 8GB, not {value!r} bytes")
        return ceil(value)
    least = int(name == CPUS)
    if type(value) is not int or not least <= value <= MAX_UNITS:
        raise ValueError(f"`{name}` must be a whole number from {least} to {MAX_UNITS:,}, not {value!r}")
    return value
