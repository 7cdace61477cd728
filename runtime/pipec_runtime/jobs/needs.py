"""What a try asks for, and what it was measured to use."""

from msgspec import Struct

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
