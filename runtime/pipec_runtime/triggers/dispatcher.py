"""Gives each source of events, and each queue, its turn. It waits for nothing, and each turn is given the time."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pipec_model.graph.triggers import event_and_pipeline
from pipec_runtime.store import events, firings, run_events, triggers
from pipec_runtime.store.events import Firing, Notice
from pipec_runtime.store.triggers import TriggerId
from pipec_runtime.store.variables import watch_variables
from pipec_runtime.triggers.file_arrivals import FileArrivals
from pipec_runtime.triggers.notices import PATIENCE
from pipec_runtime.triggers.queues import Server, TriggerQueue
from pipec_runtime.triggers.recovery import announce_interruptions
from pipec_runtime.triggers.schedule import Schedule
from pipec_runtime.triggers.trigger import ServedTrigger

_EVENTS_PER_TURN = 200
_TRIM_SECONDS = 60.0


class Dispatcher:
    """Only the process that holds the store's server lock may have one."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._store = server.store
        self._log = server.log
        self._queues: dict[TriggerId, TriggerQueue] = {}
        self._schedules: dict[TriggerId, Schedule] = {}
        self._arrivals: dict[TriggerId, FileArrivals] = {}
        self._next_trim = 0.0

    def arm(self, files: Mapping[Path, Sequence[ServedTrigger]], now: float) -> None:
        """Serve just these triggers. Those of other files keep their queues, for when they are served again."""
        # A new `on interrupted` trigger is not to hear of the runs that were interrupted before it.
        announce_interruptions(self._store, now)
        with self._server.transaction():
            for file, served in files.items():
                triggers.follow_edits(self._store, self._store.file_key(file), [each.trigger.name for each in served])
            made = (TriggerQueue(served_trigger, self._server) for each in files.values() for served_trigger in each)
            queues = {queue.id: queue for queue in made}
            for file in files:
                self._register(file, queues, now)
            changes = _of_kind("change", queues).items()
            watch_variables(
                self._store,
                {(id.file, q.served_trigger.trigger.subject): q.served_trigger.initial for id, q in changes},
            )
        self._queues = queues
        since = {(id.file, event_and_pipeline(id.name)): each.since for id, each in self._schedules.items()}
        self._schedules = {
            id: Schedule(queue, since.get((id.file, event_and_pipeline(id.name)), now))
            for id, queue in _of_kind("schedule", queues).items()
        }
        for id, arrivals in list(self._arrivals.items()):
            if id not in queues or queues[id].served_trigger is not arrivals.queue.served_trigger:
                self._arrivals.pop(id).close()
        for id, queue in _of_kind("file", queues).items():
            if id not in self._arrivals:
                self._arrivals[id] = FileArrivals(queue)

    def close(self) -> None:
        while self._arrivals:
            self._arrivals.popitem()[1].close()

    def turn(self, now: float) -> None:
        sources: list[Schedule | FileArrivals] = [*self._schedules.values(), *self._arrivals.values()]
        for source in sources:
            with self._log.surviving(source.queue.served_trigger):
                source.turn(now)
        for number in events.unread(self._store, _EVENTS_PER_TURN):
            with self._log.surviving("triggers"):
                self._deliver(number, now)
        for queue in self._served(run_events.triggers_with_events(self._store)):
            with self._log.surviving(queue.served_trigger):
                self._offer_run_events(queue)
        for queue in self._served(events.busy_queues(self._store)):
            self._advance(queue)
        if now >= self._next_trim:
            self._next_trim = now + _TRIM_SECONDS
            with self._store.transaction():
                triggers.forget_old_keys(self._store, now)
                for id in self._queues:
                    firings.trim(self._store, id)

    def _register(self, file: Path, queues: Mapping[TriggerId, TriggerQueue], now: float) -> None:
        store, key = self._store, self._store.file_key(file)
        triggers.register(store, key, {id.name: q.registration for id, q in queues.items() if id.file == key}, now)
        for id in events.busy_queues(store):
            if id.file == key and id not in queues:
                count = events.empty(store, id, "the trigger was removed")
                self._log.write(f"{file}: {id.name} is gone, so its queue of {count} was dropped")

    def _served(self, ids: Iterable[TriggerId]) -> list[TriggerQueue]:
        return [self._queues[id] for id in ids if id in self._queues]

    def _offer_run_events(self, queue: TriggerQueue) -> None:
        for _ in range(min(queue.room(), _EVENTS_PER_TURN)):
            with self._server.transaction():
                if (event := run_events.take_oldest(self._store, queue.id)) is None:
                    return
                queue.offer(event)

    def _deliver(self, number: int, now: float) -> None:
        store = self._store
        with self._server.transaction():
            if (notice := events.read(store, number)) is None:
                return
            offers = [(queue, *queue.offer(notice.event)) for queue in self._receivers(notice)]
            if notice.kind == "change":
                events.take_back(store, number)
            else:
                events.forget_answers(store, before=now - 2 * PATIENCE)
                events.answer(store, number, [firing for *_, firing in offers] or _unreceived(notice), final=False)
        final = [
            firing if event is None else self._advance(queue).get(event, firing) for queue, event, firing in offers
        ]
        events.answer(store, number, final or _unreceived(notice), final=True)

    def _receivers(self, notice: Notice) -> list[TriggerQueue]:
        queues = [
            (queue, queue.served_trigger.trigger)
            for id, queue in self._queues.items()
            if notice.file in (None, id.file)
        ]
        if notice.kind != "fire":
            return [queue for queue, each in queues if (each.kind, each.subject) == (notice.kind, notice.subject)]
        chosen = (q for q, each in queues if each.pipeline == notice.subject and notice.line in (None, each.line))
        return list(chosen)[:1]

    def _advance(self, queue: TriggerQueue) -> dict[int, Firing]:
        with self._log.surviving(queue.served_trigger):
            return queue.advance()
        return {}


def _of_kind(kind: str, queues: Mapping[TriggerId, TriggerQueue]) -> dict[TriggerId, TriggerQueue]:
    return {id: queue for id, queue in queues.items() if queue.served_trigger.trigger.kind == kind}


def _unreceived(notice: Notice) -> list[Firing]:
    wanted = f"of that file runs `{notice.subject}`" if notice.kind == "fire" else f"takes `{notice.subject}`"
    return [Firing("no_receiver", reason=f"no served trigger {wanted}")]
