"""Time, as the driver sees it."""

import time
from queue import Empty, SimpleQueue
from typing import TypeVar

from pipec_runtime.mailbox import LOOK_EVERY

Item = TypeVar("Item")


class Clock:
    def now(self) -> float:
        return time.time()

    def wait(self, queue: SimpleQueue[Item], until: float | None, working: bool) -> Item | None:
        """The queue's next item, or None once it is time to look around. `working` says if any job is under way."""
        try:
            return queue.get(timeout=LOOK_EVERY if until is None else min(max(until - self.now(), 0), LOOK_EVERY))
        except Empty:
            return None


class VirtualClock(Clock):
    """Keeps real time while a job works, and otherwise jumps to the next deadline."""

    def __init__(self) -> None:
        self._skipped = 0.0

    def now(self) -> float:
        return super().now() + self._skipped

    def wait(self, queue: SimpleQueue[Item], until: float | None, working: bool) -> Item | None:
        if until is not None and not working and queue.empty():
            self._skipped += max(until - self.now(), 0)
        return super().wait(queue, until, working)
