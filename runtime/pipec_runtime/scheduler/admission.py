"""Who may go next: the lane of each scope, and the run's job slots.

A step first needs a *turn* in its scope. Parallel nodes all get one; the others share the lane, lowest number first.
A loop or call keeps its turn while any step inside has one, and gives it up when they are all waiting; the next step
inside then queues it again. A step that works also needs slots, which go to the earliest pass and node. A
batch job takes none of this machine's, but one of its placement's `max_jobs`. `resource_admission` adds `needs`.
"""

from collections import deque
from collections.abc import Mapping
from heapq import heappop, heappush
from itertools import count

from pipec_runtime.scheduler.tree import Scope, Step, Turn

# Its scope's priority, its node's index, its place in the order of arrival, and the step.
Waiter = tuple[tuple[int, ...], int, int, Step]


class Pool:
    """Each step takes one slot."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.held = 0
        self.queue: list[Waiter] = []

    def add(self, waiter: Waiter) -> None:
        heappush(self.queue, waiter)

    def next(self) -> Step | None:
        while self.queue:
            step = self.queue[0][-1]
            if step.turn is Turn.HELD and self.held >= self.size:
                return None
            heappop(self.queue)
            if step.turn is Turn.HELD:
                step.slots_held = 1
                self.held += 1
                return step
        return None

    def release(self, step: Step) -> None:
        self.held -= step.slots_held
        step.slots_held = 0


class Admission:
    def __init__(self, machine: Pool, max_jobs: Mapping[str, int]) -> None:
        self.machine = machine
        self.pools: dict[str | None, Pool] = {None: self.machine} | {
            name: Pool(size) for name, size in max_jobs.items()
        }
        self._changed: dict[Scope, None] = {}
        self._slotless: deque[Step] = deque()
        self._tie_breaker = count()
        self._maybe_idle: list[Step] = []
        self._want_a_pass: set[Step] = set()
        self._pass_queue: list[tuple[int, int, Step]] = []

    def request(self, step: Step) -> None:
        if step.turn is Turn.NONE:
            step.turn = Turn.QUEUED
            if step.parallel:
                step.scope.parallel_queue.append(step)
            else:
                heappush(step.scope.lane_queue, step.plan.index)
            self._changed[step.scope] = None

    def hold(self, step: Step) -> None:
        """Give a turn at once, with no lane and no slots."""
        if step.turn is not Turn.HELD:
            step.turn = Turn.HELD
            if step.scope.owner is not None:
                step.scope.owner.turns_inside += 1

    def take_over(self, step: Step, pool: str) -> None:
        """Give a step whose batch job is under way all that it held before, whatever the limits are now."""
        for each in (step, *step.ancestors()):
            if each.turn is Turn.HELD:
                break
            self.hold(each)
            self._changed.update(each.scopes)
            if not each.parallel and each.scope.lane_holder is None:
                each.scope.lane_holder = each
        if pool in self.pools:
            step.pool, step.slots_held = pool, 1
            self.pools[pool].held += 1

    def release(self, step: Step) -> None:
        """Give up a turn, held or queued, with its slots."""
        if step.turn is Turn.HELD:
            scope = step.scope
            self.pools[step.pool].release(step)
            if scope.lane_holder is step:
                scope.lane_holder = None
                if scope.lane_queue:
                    self._changed[scope] = None
            if scope.owner is not None:
                scope.owner.turns_inside -= 1
                if not scope.owner.turns_inside:
                    self._maybe_idle.append(scope.owner)
        step.turn = Turn.NONE

    def release_slots(self, step: Step) -> None:
        self.pools[step.pool].release(step)

    def next(self) -> Step | None:
        """A step that may start now."""
        while self._changed:
            self._admit(self._changed.popitem()[0])
        while self._slotless:
            step = self._slotless.popleft()
            if step.turn is Turn.HELD:
                return step
        for pool in self.pools.values():
            if pool.queue and (admitted := pool.next()):
                return admitted
        return None

    def want_a_pass(self, loop: Step) -> None:
        if loop not in self._want_a_pass:
            self._want_a_pass.add(loop)
            heappush(self._pass_queue, (-len(loop.scope.priority), next(self._tie_breaker), loop))

    def next_to_open_a_pass(self) -> Step | None:
        """None while steps wait for slots. Inner loops go first, so that open passes end before others begin."""
        return None if self.machine.queue else self._pop_loop()

    def watch(self, step: Step) -> None:
        """Note a loop or call that has just opened a scope, in which nothing may need a turn."""
        self._maybe_idle.append(step)

    def release_idle(self) -> bool:
        """Take the turn from a loop or call in which nothing has one. Call it only once nothing else can move."""
        while self._maybe_idle:
            step = self._maybe_idle.pop()
            if step.turn is Turn.HELD and step.scopes and not step.turns_inside and step.group is None:
                self.release(step)
                return True
        return False

    def _admit(self, scope: Scope) -> None:
        owner = scope.owner
        if owner is not None and owner.turn is not Turn.HELD:
            if scope in owner.scopes:
                self.request(owner)
            return
        for queued in scope.parallel_queue:
            self._grant(queued)
        scope.parallel_queue.clear()
        while scope.lane_queue and scope.lane_holder is None:
            step = scope.steps.get(heappop(scope.lane_queue))
            if step is not None and self._grant(step):
                scope.lane_holder = step

    def _grant(self, step: Step) -> bool:
        if step.turn is not Turn.QUEUED:
            return False
        self.hold(step)
        if step.activity is not None:
            self._changed.update(step.scopes)
            self.watch(step)
        else:
            self._enqueue(step)
        return True

    def _enqueue(self, step: Step) -> None:
        if step.slots:
            heappush(self.machine.queue, self._waiter(step))
        else:
            self._slotless.append(step)

    def _waiter(self, step: Step) -> Waiter:
        return step.scope.priority, step.plan.index, next(self._tie_breaker), step

    def _pop_loop(self) -> Step | None:
        if not self._pass_queue:
            return None
        loop = heappop(self._pass_queue)[-1]
        self._want_a_pass.remove(loop)
        return loop
