"""A served schedule: it offers the ticks that are due, catches up where it may, and records the rest as missed."""

from collections.abc import Iterator
from itertools import islice, takewhile

from pipec_model.schedules import ticks
from pipec_runtime.store import triggers
from pipec_runtime.triggers.queues import TriggerQueue, has_a_run

# A tick that is found later than this was missed, while the machine slept or its clock was set forward.
LATE_SECONDS = 30.0
# Of one outage. The next entry stands for all the rest, so that a short period and a long outage flood nothing.
MAX_MISSED = 100
_TICKS_PER_TURN = 200


class Schedule:
    """`since` is when this process began to serve it."""

    def __init__(self, queue: TriggerQueue, since: float) -> None:
        self.queue = queue
        self.since = since
        self._store = queue.server.store
        self._due = 0.0

    def turn(self, now: float) -> None:
        if self._due > now:
            return
        queue = self.queue
        with queue.server.transaction():
            last = triggers.last_tick(self._store, queue.id)
            last = self._offer_due(last, now) if queue.is_on() else max(last, now)
            triggers.set_last_tick(self._store, queue.id, last)
        self._due = next(self._ticks(last))

    def _offer_due(self, last: float, now: float) -> float:
        """Gives the time up to which the ticks are now dealt with."""
        queue, catchup = self.queue, self.queue.served_trigger.trigger.catchup
        late = max(self.since, now - LATE_SECONDS)
        lost = min(late, now - catchup) if catchup else late
        if last < lost:
            self._record_missed(last, lost)
            last = lost
        for tick in islice(self._ticks(last), _TICKS_PER_TURN):
            # With `catchup`, a tick that finds the queue full waits here for its turn.
            if tick > now or (catchup and not queue.room()):
                break
            queue.offer(queue.served_trigger.tick(tick, caught_up=tick <= late))
            last = tick
        return last

    def _record_missed(self, after: float, until: float) -> None:
        queue, served_trigger = self.queue, self.queue.served_trigger
        due = takewhile(lambda tick: tick <= until, self._ticks(after))
        missed = list(islice((tick for tick in due if not has_a_run(self._store, queue.id, tick)), MAX_MISSED + 1))
        reason = "it is older than `catchup` allows" if served_trigger.trigger.catchup else "no server was running then"
        for place, tick in enumerate(missed):
            rest = (
                f"; the same goes for all later ticks up to {served_trigger.time_text(until)}"
                if place == MAX_MISSED
                else ""
            )
            queue.turn_away(served_trigger.tick(tick), "missed", reason + rest)
        if missed:
            period = f"from {served_trigger.time_text(missed[0])} to {served_trigger.time_text(until)}"
            queue.server.log.write(f"{served_trigger}: missed the ticks {period}; `pipec backfill` can run them")

    def _ticks(self, after: float) -> Iterator[float]:
        trigger = self.queue.served_trigger.trigger
        return ticks(trigger.subject, after, trigger.zone)
