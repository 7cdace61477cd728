"""Carries out the scheduler's instructions: commit, then act."""

from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

from pipec_model.graph.stages import EMPTY
from pipec_runtime.clock import Clock
from pipec_runtime.job import Cancelled, Executor, Job, Outcome
from pipec_runtime.journal import Journal
from pipec_runtime.perform import perform
from pipec_runtime.record import Progress
from pipec_runtime.row import Row
from pipec_runtime.scheduler.messages import (
    Cancel,
    Ending,
    Event,
    Forget,
    JobEnded,
    Persist,
    Record,
    Report,
    Start,
    Stop,
    Tick,
)
from pipec_runtime.scheduler.scheduler import Scheduler

Watcher = Callable[[Progress], None]

# Steps that only evaluate expressions have no effects, so many of them may share one commit.
_EVENTS_IN_A_COMMIT = 500


class Driver:
    def __init__(
        self, scheduler: Scheduler, journal: Journal, executor: Executor, clock: Clock, watch: Watcher | None
    ) -> None:
        self._scheduler = scheduler
        self._journal = journal
        self._executor = executor
        self._clock = clock
        self._watch = watch
        self._arrivals: SimpleQueue[Event] = SimpleQueue()
        self._events: deque[Event | None] = deque()
        self._to_start: dict[str, Job] = {}
        self._to_cancel: list[Job] = []
        self._to_report: dict[str, Row] = {}

    def stop(self, by: str) -> None:
        """May be called from any thread, or from a signal handler."""
        self._journal.run.stopped_by = by
        self._arrivals.put(Stop())

    def drive(self) -> Ending:
        scheduler = self._scheduler
        while scheduler.ending is None:
            self._collect_events()
            self._handle_events()
            self._commit_and_act()
        self._journal.run.seconds_worked = scheduler.seconds_worked
        self._journal.end(scheduler.ending, self._clock.now())
        return scheduler.ending

    def _collect_events(self) -> None:
        scheduler, events = self._scheduler, self._events
        deadline = scheduler.next_deadline
        if scheduler.busy:
            events.append(None)
        elif not events and (event := self._clock.wait(self._arrivals, deadline, scheduler.is_working)):
            events.append(event)
        while not self._arrivals.empty():
            events.append(self._arrivals.get())
        if deadline is not None and deadline <= self._clock.now():
            events.append(Tick())

    def _handle_events(self) -> None:
        journal = self._journal
        for _ in range(_EVENTS_IN_A_COMMIT):
            if not self._events:
                break
            for instruction in self._scheduler.handle(self._events.popleft(), self._clock.now()):
                match instruction:
                    case Record(row):
                        journal.rows[row.id] = row
                    case Start(job) if job.task.node.stage == EMPTY:
                        self._events.append(JobEnded(job.step, perform(job)))
                    case Start(job):
                        self._to_start[job.step] = job
                    case Report(row):
                        self._to_report[row.id] = row
                    case Cancel(job) if self._to_start.pop(job.step, None):
                        self._events.append(JobEnded(job.step, Cancelled()))
                    case Cancel(job):
                        self._to_cancel.append(job)
                    case Forget():
                        journal.forget(instruction)
                    case Persist():
                        journal.persist(instruction)
            if self._to_start and self._arrivals.empty() and len(journal.rows) > 16:
                break

    def _commit_and_act(self) -> None:
        rows = self._journal.commit()
        for job in self._to_start.values():
            self._executor.submit(job, self._job_ended)
        for job in self._to_cancel:
            self._executor.cancel(job)
        if self._watch is not None:
            for row in ({row.id: row for row in rows} | self._to_report).values():
                self._watch(_progress(row))
        self._to_start.clear()
        self._to_cancel.clear()
        self._to_report.clear()

    def _job_ended(self, job: Job, outcome: Outcome) -> None:
        self._arrivals.put(JobEnded(job.step, outcome))


def _progress(row: Row) -> Progress:
    return Progress(row.id, row.status, row.reason, row.attempts, row.seconds, row.error, row.passes, row.total)
