"""One trigger's way from events to runs. Every event goes through its queue, which `overlap` fills and drains.

An event that meets a lasting fault of any kind is refused, since it would hold up those behind it.
"""

from collections.abc import Callable

from pipec_runtime.driver.attempt import Host
from pipec_runtime.options import Options
from pipec_runtime.runs import resume, start
from pipec_runtime.scheduler.messages import Stop
from pipec_runtime.store import Store, events, mail
from pipec_runtime.store.events import Event, Firing, FiringStatus
from pipec_runtime.store.runs import StoredRun, find_run
from pipec_runtime.triggers.error_log import Log, is_passing, told
from pipec_runtime.triggers.recovery import Keeper
from pipec_runtime.triggers.trigger import Armed

MAX_QUEUED = 1000
MAX_CHAIN = 100
MAX_PARALLEL = 32


class TriggerQueue:
    def __init__(self, armed: Armed, store: Store, keeper: Keeper, options: Callable[[], Options], log: Log) -> None:
        self.armed = armed
        self.key = events.Queue(store.file_key(armed.file), armed.trigger.name)
        self._store = store
        self._keeper = keeper
        self._options = options
        self._log = log
        self._asked_to_stop: set[tuple[str, int]] = set()

    def offer(self, event: Event) -> tuple[int | None, Firing]:
        """Queue an event and give its number, or say why not."""
        store, overlap = self._store, self.armed.trigger.overlap
        if not events.is_on(store, self.key.file):
            return None, self._firing("no_receiver", reason="the file's triggers are switched off")
        if event.chain >= MAX_CHAIN:
            return None, self._turn_away("dropped", event, f"{MAX_CHAIN} runs in a row have each fired the next")
        try:
            self.armed.inputs(event, store.home)
        except Exception as fault:
            return None, self._turn_away("refused", event, told(fault))
        queued = events.length_of(store, self.key)
        if overlap == "drop" and (queued or self._unfinished()):
            return None, self._turn_away("dropped", event, "its last run has not ended")
        if overlap == "restart":
            if events.empty(store, self.key):
                self._log.write(f"{self.armed}: dropped a queued event, for a newer one")
        elif queued >= MAX_QUEUED:
            return None, self._turn_away("dropped", event, f"{MAX_QUEUED} events are queued already")
        if overlap == "queue" and (run := next((run for run in self._unfinished() if run.status == "waiting"), None)):
            self._log.write(f"{self.armed}: queued an event ({event.cause}) behind the run {run.id}, which is waiting")
        return events.enqueue(store, self.key, event), self._firing("queued")

    def advance(self) -> dict[int, Firing]:
        """Start what may start now, and tell what came of each event that left the queue."""
        if not events.is_on(self._store, self.key.file):
            return {}
        unfinished, overlap = self._unfinished(), self.armed.trigger.overlap
        if overlap == "restart" and events.length_of(self._store, self.key):
            for run in unfinished:
                self._stop(run)
        if overlap == "parallel":
            room = MAX_PARALLEL - sum(run.status != "waiting" for run in unfinished)
        else:
            room = 1 - len(unfinished)
        if not unfinished:
            self._asked_to_stop.clear()
        left: dict[int, Firing] = {}
        while len(left) < room and (oldest := events.oldest(self._store, self.key)):
            left[oldest[0]] = self._start(*oldest)
        return left

    def _unfinished(self) -> list[StoredRun]:
        found = (find_run(self._store, run_id) for run_id in events.unfinished_runs(self._store, self.key))
        return [run for run in found if run.ended_at is None and not self._keeper.has_given_up(run)]

    def _start(self, number: int, event: Event) -> Firing:
        store, armed = self._store, self.armed

        def recorded(run_id: str) -> None:
            events.dequeue(store, number)
            events.note_run(store, self.key, run_id, event.chain + 1)

        try:
            run = start.start(
                store,
                armed.graph,
                armed.inputs(event, store.home),
                folder=armed.folder,
                file=armed.source,
                options=self._options(),
                host=Host(elsewhere=True),
                by=f"{armed.trigger.name}, {event.cause}",
                recorded=recorded,
            )
        except Exception as fault:
            if is_passing(fault):
                raise
            events.dequeue(store, number)
            return self._turn_away("refused", event, told(fault))
        self._log.write(f"{armed}: started the run {run.run_id} ({event.cause})")
        return self._firing("started", run_id=run.run_id)

    def _stop(self, run: StoredRun) -> None:
        """Without waiting for it to end."""
        by = f"{self.armed.trigger.name}, to restart"
        if run.stopped_by:
            return
        if run.status == "waiting":
            resume.stop(self._store, run.id, Host(elsewhere=True), by=by)
        elif run.status == "running" and (run.id, run.attempts) not in self._asked_to_stop:
            mail.request_stop(self._store, run.number, Stop(by, None))
            self._asked_to_stop.add((run.id, run.attempts))

    def _turn_away(self, status: FiringStatus, event: Event, reason: str) -> Firing:
        self._log.write(f"{self.armed}: {status} an event ({event.cause}): {reason}")
        return self._firing(status, reason=reason)

    def _firing(self, status: FiringStatus, run_id: str | None = None, reason: str | None = None) -> Firing:
        trigger = self.armed.trigger
        return Firing(status, str(self.armed.file), trigger.name, trigger.pipeline, run_id, reason)
