"""Admission for a run in which steps differ in what they need, or in where they run. Other runs pay nothing for it.

Of the waiting steps whose share of the machine is free, the one of the earliest pass and node starts. So a small step
may pass a large one. The first step that is passed while it does not fit gets a *reservation*: it starts as soon as it
fits. Until then others may use what it will leave spare, and beyond that only as many may start as there are cores.
So it waits for the steps that worked when it was passed, and for that many more at most.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from heapq import heappop, heappush

from pipec_runtime.jobs.machine import Machine
from pipec_runtime.scheduler.admission import Admission, Pool, Waiter
from pipec_runtime.scheduler.shares import NO_SHARE, Share
from pipec_runtime.scheduler.tree import Step, Turn


class MachinePool(Pool):
    """Its slots are the cores."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine.cores)
        self.memory, self.gpus = machine.memory, machine.gpus
        self.free_gpus = list(machine.gpus)
        self.holders: dict[Step, Share] = {}
        self.used = NO_SHARE
        self.reserved: Step | None = None
        self._may_pass = 0
        self._in_spare: set[Step] = set()
        self._spare_used = NO_SHARE
        # Of the steps that ask for the same, only the first can be next.
        self._queues: dict[Share, list[Waiter]] = {}

    @property
    def total(self) -> Share:
        return Share(self.size, self.memory, len(self.gpus))

    def add(self, waiter: Waiter) -> None:
        heappush(self._queues.setdefault(waiter[-1].request.share, []), waiter)

    def next(self) -> Step | None:
        if not self._queues:
            return None
        total, free = self.total, self.total - self.used
        if self.reserved is not None and self._share_of(self.reserved).fits(free):
            return self._give(self.reserved, self._share_of(self.reserved))
        heads = sorted(filter(None, map(self._first_in, list(self._queues))))
        fitting = [step for *_, step in heads if self._share_of(step).fits(free)]
        if fitting and self.reserved is None and len(fitting) < len(heads):
            too_large = (waiter for waiter in heads if not self._share_of(waiter[-1]).fits(free))
            self.reserved, self._may_pass = min(too_large, key=lambda waiter: waiter[2])[-1], self.size
        for step in fitting:
            share = self._share_of(step)
            if self.reserved is None:
                return self._give(step, share)
            if share.fits(total - self._share_of(self.reserved) - self._spare_used):
                self._in_spare.add(step)
                self._spare_used += share
                return self._give(step, share)
            if self._may_pass:
                self._may_pass -= 1
                return self._give(step, share)
        return None if self.held else self._next_in_a_group(free)

    def release(self, step: Step) -> None:
        if (share := self.holders.pop(step, None)) is not None:
            super().release(step)
            self.used -= share
            self.free_gpus = [gpu for gpu in self.gpus if gpu in step.gpus or gpu in self.free_gpus]
            if step in self._in_spare:
                self._in_spare.remove(step)
                self._spare_used -= share
        if step is self.reserved:
            self._end_reservation()

    def _share_of(self, step: Step) -> Share:
        """A step that asks for more than there is gets all there is."""
        return step.request.share.at_most(self.total)

    def _first_in(self, share: Share) -> Waiter | None:
        queue = self._queues[share]
        while queue and queue[0][-1].turn is not Turn.HELD:
            heappop(queue)
        if not queue:
            del self._queues[share]
        return queue[0] if queue else None

    def _next_in_a_group(self, free: Share) -> Step | None:
        """No core is in use, so all that is held is held by channel groups that wait for the passes of their loops.

        A step of such a pass takes what is left, since its own group would never make more room.
        """
        waiters = [waiter for queue in self._queues.values() for waiter in queue if waiter[-1].turn is Turn.HELD]
        for *_, step in sorted(waiters):
            if any(
                owner.group and not self.holders.keys().isdisjoint(owner.group.members) for owner in step.ancestors()
            ):
                return self._give(step, step.request.share.at_most(free))
        return None

    def _give(self, step: Step, share: Share) -> Step:
        queue = self._queues[step.request.share]
        if queue[0][-1] is step:
            heappop(queue)
        else:
            queue[:] = sorted(waiter for waiter in queue if waiter[-1] is not step)
        if step is self.reserved:
            self._end_reservation()
        self.holders[step], step.slots_held = share, share.cpus
        self.held += share.cpus
        self.used += share
        step.gpus, self.free_gpus = tuple(self.free_gpus[: share.gpus]), self.free_gpus[share.gpus :]
        return step

    def _end_reservation(self) -> None:
        self.reserved, self._in_spare, self._spare_used = None, set(), NO_SHARE


class ResourceAdmission(Admission):
    """`assign` works out a step's request, once it has its turn.

    A step that waits for a GPU, a count or a batch system holds up only the loops around it. Each stops opening passes
    when as many steps wait in it as there are cores.
    """

    machine: MachinePool

    def __init__(self, machine: MachinePool, max_jobs: Mapping[str, int], assign: Callable[[Step], None]) -> None:
        super().__init__(machine, max_jobs)
        self._assign = assign
        self.waiting: set[Step] = set()
        self.waiting_inside: Counter[Step] = Counter()
        self._held_up: set[Step] = set()

    def next(self) -> Step | None:
        step = super().next() or self.machine.next()
        if step is not None:
            self._stop_waiting(step)
        return step

    def release(self, step: Step) -> None:
        self._stop_waiting(step)
        super().release(step)

    def put_aside(self, step: Step) -> None:
        """It gives up its turn and its share, and will ask again once it has its counts."""
        self.release(step)
        self._wait(step)

    def let_start(self, step: Step) -> None:
        """Have `next` give a step again, which has kept its turn and its share."""
        self._slotless.append(step)

    def next_to_open_a_pass(self) -> Step | None:
        while (loop := self._pop_loop()) and self.waiting_inside[loop] >= self.machine.size:
            self._held_up.add(loop)
        return loop

    def _enqueue(self, step: Step) -> None:
        self._assign(step)
        if step.pool is None and step.request.share == NO_SHARE:
            self._slotless.append(step)
        else:
            self._wait(step)
            self.pools[step.pool].add(self._waiter(step))

    def _wait(self, step: Step) -> None:
        if step not in self.waiting:
            self.waiting.add(step)
            self.waiting_inside.update(step.ancestors())

    def _stop_waiting(self, step: Step) -> None:
        if step not in self.waiting:
            return
        self.waiting.remove(step)
        for owner in step.ancestors():
            self.waiting_inside[owner] -= 1
            if not self.waiting_inside[owner]:
                del self.waiting_inside[owner]
            if owner in self._held_up:
                self._held_up.remove(owner)
                self.want_a_pass(owner)
