"""Time, as the driver sees it."""

import time
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")


class Clock:
    def now(self) -> float:
        return time.time()

    def wait(self, queue: SimpleQueue[Item], until: float | None, working: bool) -> Item | None:
        """The queue's next item, or None once the time has come. `working` says whether any job is under way."""
        try:
            return queue.get(timeout=None if until is None else max(until - self.now(), 0.0))
        except Empty:
            return None
