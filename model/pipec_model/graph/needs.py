"""What a task may ask for with `needs`. The checker and the runtime both judge an amount here."""

from pipec_model.graph.nodes import StageNode, TaskNode
from pipec_model.values.times import Duration

CPUS, MEMORY, GPUS, TIME = BUILT_IN = ("cpus", "memory", "gpus", "time")
# What other tools call them.
OTHER_NAMES = {
    **dict.fromkeys(("threads", "cores"), CPUS),
    **dict.fromkeys(("mem", "mem_mb", "mem_gb", "ram"), MEMORY),
    **dict.fromkeys(("runtime", "walltime"), TIME),
}
# The name under which an expression reads the number of the try.
ATTEMPT = "attempt"

MAX_UNITS = 100_000
MAX_MEMORY = 10**15
MAX_DAYS = 365

_LEAST_MEMORY = 10**6


def needs_of(node: TaskNode) -> dict[str, str]:
    """The node's expressions. `slots` is the older way to write `cpus`."""
    if isinstance(node, StageNode) and node.slots != 1:
        return {CPUS: str(min(node.slots, MAX_UNITS))} | node.needs
    return node.needs


def amount(name: str, value: object) -> float:
    """A whole number, or seconds for `time`. Raises `ValueError`, saying what is wrong with the value."""
    if name == TIME:
        seconds = Duration.parse(str(value)).to_python().total_seconds()
        if not 0 < seconds <= MAX_DAYS * 24 * 3600:
            raise ValueError(f"`time` must be above zero and at most {MAX_DAYS}d, not {value}")
        return seconds
    if name == MEMORY:
        if not isinstance(value, int) or not _LEAST_MEMORY <= value <= MAX_MEMORY:
            raise ValueError(f"`memory` must be a size from 1MB to 1000TB, such as 8GB, not {value!r} bytes")
        return value
    least = int(name == CPUS)
    if type(value) is not int or not least <= value <= MAX_UNITS:
        raise ValueError(f"`{name}` must be a whole number from {least} to {MAX_UNITS:,}, not {value!r}")
    return value
