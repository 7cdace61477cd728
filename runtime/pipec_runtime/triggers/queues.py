"""One trigger's way from events to runs. Every event goes through its queue, which `overlap` fills and drains.

An event that meets a lasting fault of any kind is refused, since it would hold up those behind it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pipec_runtime.driver.attempt import Host
from pipec_runtime.jobs.secrets import refuse_secrets
from pipec_runtime.options import Options
from pipec_runtime.records.run import Error
from pipec_runtime.runs import resume, start
from pipec_runtime.scheduler.messages import Stop
from pipec_runtime.store import Store, events, firings, mail, run_events, triggers
from pipec_runtime.store.events import Event, Firing
from pipec_runtime.store.firings import FiringStatus
from pipec_runtime.store.runs import StoredRun, find_run
from pipec_runtime.store.triggers import TriggerId
from pipec_runtime.triggers.file_watcher import stamp_of
from pipec_runtime.triggers.server_log import Log, is_transient, message_of
from pipec_runtime.triggers.trigger import ServedTrigger

MAX_QUEUED = 1000
MAX_CHAIN = 100
MAX_PARALLEL = 32
QUEUE_IS_FULL = "the queue is full"


class Server(Struct):
    """What the triggers of one thread share. `roots` are the served folders, to which outside data is confined.

    `is_abandoned` tells whether an interrupted run will stay so, in which case it does not hold up its trigger.
    """

    store: Store
    log: Log
    options: Callable[[], Options]
    is_abandoned: Callable[[StoredRun], bool]
    roots: list[Path]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.log.on_success(), self.store.transaction():
            yield


class _Cleared(Exception):
    """`pipec triggers clear` took the event while its run was being made ready."""


class TriggerQueue:
    def __init__(self, served_trigger: ServedTrigger, server: Server) -> None:
        self.served_trigger = served_trigger
        self.server = server
        self.id = served_trigger.id_in(server.store)
        self.registration = served_trigger.registration(server.store)
        self._store = server.store
        self._asked_to_stop: set[tuple[str, int]] = set()

    def is_on(self) -> bool:
        return triggers.is_on(self._store, self.id)

    def room(self) -> int:
        """How many more events it takes now. A source whose events can wait where they are offers no more."""
        return MAX_QUEUED - events.length_of(self._store, self.id) if self.is_on() else 0

    def offer(self, event: Event) -> tuple[int | None, Firing]:
        """Queue an event and give its number, or say why not. Call it inside `Server.transaction`."""
        store, served_trigger, now = self._store, self.served_trigger, time.time()
        if not self.is_on():
            which = "the trigger is" if triggers.file_is_on(store, self.id.file) else "the file's triggers are"
            return None, self._firing("no_receiver", reason=f"{which} switched off")
        try:
            refuse_secrets(self.registration.secrets, event.data, "the data")
            if not served_trigger.wants(event):
                return None, self.turn_away(event, "ignored", "`when` does not hold")
            event = replace(event, key=served_trigger.key_of(event))
            if event.key and triggers.has_had_key(store, self.id, event.key, now):
                return None, self.turn_away(event, "ignored", "an earlier event had the same `key`")
            served_trigger.inputs(
                event, store.home, lambda line: self.server.log.write_seldom(f"{served_trigger}: warning: {line}")
            )
        except Exception as fault:
            if is_transient(fault):
                raise
            return None, self.turn_away(event, "refused", message_of(fault))
        if reason := self._make_room(event):
            return None, self.turn_away(event, "dropped", reason)
        if event.key:
            triggers.remember_key(store, self.id, event.key, now)
        return events.enqueue(store, self.id, event), self._firing("queued")

    def turn_away(self, event: Event, status: FiringStatus, reason: str, number: int | None = None) -> Firing:
        """Record that no run will come of an event. `number` is its place in the queue, if it has one."""
        store, served_trigger, log = self._store, self.served_trigger, self.server.log
        with self.server.transaction():
            if number is None:
                firings.add(store, self.id, event.time, event.cause, status, reason=reason)
            else:
                events.dequeue(store, number, status, reason=reason)
            if event.is_tick and status != "ignored":
                message = f"the tick {event.cause} was {status}: {reason}"
                source = run_events.source_of(served_trigger.graph, served_trigger.folder)
                error = Error(f"tick_{status}", message, "", 0)
                run_events.announce_missed_tick(store, source, served_trigger.graph.name, event, error)
            if reason == QUEUE_IS_FULL:
                log.write_seldom(f"{served_trigger}: dropping events, since {MAX_QUEUED} are queued already")
            elif status in ("dropped", "refused"):
                log.write(f"{served_trigger}: {status} an event ({event.cause}): {reason}")
        return self._firing(status, reason=reason)

    def advance(self) -> dict[int, Firing]:
        """Start what may start now, and tell what came of each event that left the queue."""
        left: dict[int, Firing] = {}
        overlap = self.served_trigger.trigger.overlap
        while self.is_on() and len(left) < MAX_PARALLEL:
            unfinished = self._unfinished()
            if not unfinished:
                self._asked_to_stop.clear()
            elif overlap in ("queue", "drop") or sum(run.status != "waiting" for run, _ in unfinished) >= MAX_PARALLEL:
                break
            if (oldest := events.oldest(self._store, self.id)) is None:
                break
            number, event = oldest
            if unfinished and (event.caught_up or overlap == "restart"):
                for run, caught_up in unfinished:
                    if not (event.caught_up or caught_up):
                        self._stop(run)
                break
            left[number] = self._start(number, event)
        return left

    def _make_room(self, event: Event) -> str | None:
        """Apply `overlap` and the limits. Gives the reason if the event is to be dropped."""
        store, overlap = self._store, "queue" if event.caught_up else self.served_trigger.trigger.overlap
        if event.chain >= MAX_CHAIN:
            return f"{MAX_CHAIN} runs in a row have each fired the next"
        if overlap == "drop" and (events.length_of(store, self.id) or self._unfinished()):
            return "its last run has not ended"
        if overlap == "restart":
            for number, older in events.queued(store, self.id):
                if not older.caught_up:
                    self.turn_away(older, "dropped", "a newer event took its place", number)
        if events.length_of(store, self.id) >= MAX_QUEUED:
            return QUEUE_IS_FULL
        if overlap == "queue" and (run := next((r for r, _ in self._unfinished() if r.status == "waiting"), None)):
            self.server.log.write_seldom(
                f"{self.served_trigger}: queued an event behind the run {run.id}, which is waiting"
            )
        return None

    def _unfinished(self) -> list[tuple[StoredRun, bool]]:
        """Each with whether it is a tick that is being caught up."""
        store = self._store
        found = ((find_run(store, each.id), each.caught_up) for each in events.unfinished_runs(store, self.id))
        return [(run, late) for run, late in found if run.ended_at is None and not self.server.is_abandoned(run)]

    def _start(self, number: int, event: Event) -> Firing:
        store, served_trigger = self._store, self.served_trigger
        if event.is_tick and has_a_run(store, self.id, event.time):
            return self.turn_away(event, "ignored", "`pipec backfill` has run it", number)
        if event.digest and (reason := self._what_became_of_file(event.data, event.digest)):
            return self._give_up(number, event, "dropped", reason)

        def recorded(run_id: str) -> None:
            if not events.dequeue(store, number, "started", run_id=run_id):
                raise _Cleared
            events.note_run(store, self.id, run_id, event)

        try:
            run = start.start(
                store,
                served_trigger.graph,
                served_trigger.inputs(event, store.home),
                folder=served_trigger.folder,
                file=served_trigger.source,
                options=replace(self.server.options(), within=tuple(event.within or ())),
                host=Host(elsewhere=True),
                by=f"{served_trigger.trigger.name}, {event.cause}",
                recorded=recorded,
            )
        except _Cleared:
            return self._firing("dropped", reason="its queue was cleared")
        except Exception as fault:
            if is_transient(fault):
                raise
            return self._give_up(number, event, "refused", message_of(fault))
        self.server.log.write(f"{served_trigger}: started the run {run.run_id} ({event.cause})")
        return self._firing("started", run_id=run.run_id)

    def _what_became_of_file(self, path: str, digest: str) -> str | None:
        """A file that changed while its event was queued may be half written, so its run must not read it."""
        stamp = stamp_of(path)
        if stamp == triggers.stamp_of_taken(self._store, self.id, self.served_trigger.watched_name(path), digest):
            return None
        return "the file is gone" if stamp is None else "the file has changed since, and fires once it has settled"

    def _give_up(self, number: int, event: Event, status: FiringStatus, reason: str) -> Firing:
        """The event had no run, so the same key or file may come again."""
        with self.server.transaction():
            if event.key:
                triggers.forget_key(self._store, self.id, event.key)
            if event.digest:
                triggers.forget_file(self._store, self.id, self.served_trigger.watched_name(event.data), event.digest)
            return self.turn_away(event, status, reason, number)

    def _stop(self, run: StoredRun) -> None:
        """Without waiting for it to end."""
        by = f"{self.served_trigger.trigger.name}, to restart"
        if run.stopped_by:
            return
        if run.status == "waiting":
            resume.stop(self._store, run.id, Host(elsewhere=True), by=by)
        elif run.status == "running" and (run.id, run.attempts) not in self._asked_to_stop:
            mail.request_stop(self._store, run.number, Stop(by, None))
            self._asked_to_stop.add((run.id, run.attempts))

    def _firing(self, status: FiringStatus, run_id: str | None = None, reason: str | None = None) -> Firing:
        trigger = self.served_trigger.trigger
        return Firing(status, str(self.served_trigger.file), trigger.name, trigger.pipeline, run_id, reason)


def has_a_run(store: Store, trigger: TriggerId, tick: float) -> bool:
    """Whether a run of that tick has completed, or still may."""
    is_under_way = any(run.tick == tick for run in events.unfinished_runs(store, trigger))
    return is_under_way or triggers.is_completed(store, trigger, tick)
