"""What a step asks for, as plain values."""

from msgspec import Struct

from pipec_runtime.jobs.job import Failed
from pipec_runtime.jobs.needs import ONE_CPU, Needs


class Share(Struct, frozen=True, gc=False):
    """A part of this machine. `memory` is in bytes."""

    cpus: int = 0
    memory: int = 0
    gpus: int = 0

    def __add__(self, other: "Share") -> "Share":
        return Share(self.cpus + other.cpus, self.memory + other.memory, self.gpus + other.gpus)

    def __sub__(self, other: "Share") -> "Share":
        return Share(self.cpus - other.cpus, self.memory - other.memory, self.gpus - other.gpus)

    def fits(self, room: "Share") -> bool:
        return self.cpus <= room.cpus and self.memory <= room.memory and self.gpus <= room.gpus

    def at_most(self, room: "Share") -> "Share":
        if self.fits(room):
            return self
        return Share(min(self.cpus, room.cpus), min(self.memory, room.memory), min(self.gpus, room.gpus))


NO_SHARE = Share()


class Demand(Struct, frozen=True):
    """What one try of a task needs. `batch` names the batch system that runs it, if one does.

    Needs that cannot be met are a `fault`, which fails the step only if no earlier result stands in for it.
    """

    needs: Needs = ONE_CPU
    batch: str | None = None
    fault: Failed | None = None


class Request(Struct, frozen=True):
    """What a step takes before it starts, for itself or for the channel group that it leads.

    `for_inside` is the part of `counts` that the steps inside it share.
    """

    share: Share = NO_SHARE
    counts: dict[str, int] = {}
    for_inside: dict[str, int] = {}
