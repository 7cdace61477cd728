"""Time, as the driver sees it."""

import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from pipec_runtime.driver.mailbox import LOOK_EVERY


class Clock:
    def now(self) -> float:
        return time.time()

    def wait(self, wakeups: SimpleQueue[None], until: float | None, working: bool) -> None:
        """Wait for a wake-up, or until it is time to look around. `working` says if any job is under way."""
        with suppress(Empty):
            wakeups.get(timeout=LOOK_EVERY if until is None else min(max(until - self.now(), 0), LOOK_EVERY))


class VirtualClock(Clock):
    """Keeps real time while a job works, and otherwise jumps to the next deadline."""

    def __init__(self) -> None:
        self._skipped = 0.0

    def now(self) -> float:
        return super().now() + self._skipped

    def wait(self, wakeups: SimpleQueue[None], until: float | None, working: bool) -> None:
        if until is not None and not working and wakeups.empty():
            self._skipped += max(until - self.now(), 0)
        super().wait(wakeups, until, working)
