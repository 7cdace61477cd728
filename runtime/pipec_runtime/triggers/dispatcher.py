"""Hands ticks and notices to the triggers that they concern. It reads no clock: each turn is given the time."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from pipec_model.schedules import next_tick
from pipec_runtime.options import Options
from pipec_runtime.records.run import local_time
from pipec_runtime.store import Store, events
from pipec_runtime.store.events import Event, Firing, Notice, Queue
from pipec_runtime.store.variables import watch_variables
from pipec_runtime.triggers.error_log import Log
from pipec_runtime.triggers.queues import TriggerQueue
from pipec_runtime.triggers.recovery import Keeper
from pipec_runtime.triggers.sending import PATIENCE
from pipec_runtime.triggers.trigger import Armed

# A tick that is found later than this was missed, while the machine slept or its clock was set forward.
LATE_SECONDS = 30.0
_NOTICES_PER_TURN = 200


class Dispatcher:
    """Only the process that holds the store's server lock may have one."""

    def __init__(self, store: Store, keeper: Keeper, options: Callable[[], Options], log: Log) -> None:
        self._store = store
        self._keeper = keeper
        self._options = options
        self._log = log
        self._queues: dict[Queue, TriggerQueue] = {}
        self._ticks: dict[Queue, float] = {}

    def arm(self, files: Mapping[Path, Iterable[Armed]], now: float) -> None:
        """Serve just these triggers. The queues of other files stay as they are, for when those are served again."""
        store = self._store
        made = (
            TriggerQueue(armed, store, self._keeper, self._options, self._log)
            for triggers in files.values()
            for armed in triggers
        )
        self._queues = {queue.key: queue for queue in made}
        self._ticks = {
            key: self._ticks.get(key) or next_tick(armed.trigger.subject, now) for key, armed in self._of("schedule")
        }
        watch_variables(store, {(key.file, armed.trigger.subject): armed.initial for key, armed in self._of("change")})
        served = {store.file_key(file): file for file in files}
        for key in events.busy_queues(store):
            if key.file in served and key not in self._queues:
                count = events.empty(store, key)
                self._log.write(f"{served[key.file]}: {key.trigger} is gone, so its queue of {count} was dropped")

    def turn(self, now: float) -> None:
        for key, due in self._ticks.items():
            if due <= now:
                with self._log.surviving(self._queues[key].armed):
                    self._tick(self._queues[key], due, now)
        for number in events.unread(self._store, _NOTICES_PER_TURN):
            with self._log.surviving("triggers"):
                self._deliver(number, now)
        for key in events.busy_queues(self._store):
            if key in self._queues:
                self._advance(self._queues[key])

    def _of(self, kind: str) -> list[tuple[Queue, Armed]]:
        return [(key, queue.armed) for key, queue in self._queues.items() if queue.armed.trigger.kind == kind]

    def _tick(self, queue: TriggerQueue, due: float, now: float) -> None:
        schedule = queue.armed.trigger.subject
        if due < now - LATE_SECONDS:
            self._log.write(f"{queue.armed}: missed the ticks from {local_time(due)} on")
            self._ticks[queue.key] = next_tick(schedule, now - 1)
        else:
            queue.offer(Event(time=due, cause=f"due at {local_time(due)}"))
            self._ticks[queue.key] = next_tick(schedule, due)

    def _deliver(self, number: int, now: float) -> None:
        store = self._store
        with store.transaction():
            if (notice := events.read(store, number)) is None:
                return
            offers = [(queue, *queue.offer(notice.event)) for queue in self._receivers(notice)]
            if notice.kind == "change":
                events.take_back(store, number)
            else:
                events.forget_answers(store, before=now - 2 * PATIENCE)
                events.answer(store, number, [firing for *_, firing in offers] or _unreceived(notice), final=False)
        firings = [
            firing if event is None else self._advance(queue).get(event, firing) for queue, event, firing in offers
        ]
        events.answer(store, number, firings or _unreceived(notice), final=True)

    def _receivers(self, notice: Notice) -> list[TriggerQueue]:
        queues = [queue for key, queue in self._queues.items() if notice.file in (None, key.file)]
        triggers = [(queue, queue.armed.trigger) for queue in queues]
        if notice.kind != "fire":
            return [queue for queue, each in triggers if (each.kind, each.subject) == (notice.kind, notice.subject)]
        chosen = [
            queue for queue, each in triggers if each.pipeline == notice.subject and notice.line in (None, each.line)
        ]
        return chosen[:1]

    def _advance(self, queue: TriggerQueue) -> dict[int, Firing]:
        with self._log.surviving(queue.armed):
            return queue.advance()
        return {}


def _unreceived(notice: Notice) -> list[Firing]:
    wanted = f"of that file runs `{notice.subject}`" if notice.kind == "fire" else f"takes `{notice.subject}`"
    return [Firing("no_receiver", reason=f"no served trigger {wanted}")]
