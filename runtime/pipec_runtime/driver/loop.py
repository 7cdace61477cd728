"""Carries out the scheduler's instructions: commit, then act."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from msgspec import Struct

from pipec_runtime.cache.starter import Starter
from pipec_runtime.channels.router import ChannelRouter
from pipec_runtime.driver.clock import Clock
from pipec_runtime.driver.counts import SharedCounts
from pipec_runtime.driver.journal import Journal
from pipec_runtime.driver.mailbox import LOOK_EVERY, Mailbox
from pipec_runtime.jobs.job import Cancelled, Job, Submission
from pipec_runtime.records.row import Row
from pipec_runtime.records.run import Progress
from pipec_runtime.scheduler.messages import (
    Cancel,
    CloseChannels,
    DeleteTemp,
    Ending,
    Event,
    JobEnded,
    JobUpdated,
    KeepTemp,
    Leave,
    OpenChannels,
    OpenWait,
    Pull,
    Record,
    Report,
    ReturnCounts,
    SendSignal,
    Start,
    Stop,
    TakeCounts,
    Tick,
)
from pipec_runtime.scheduler.scheduler import Scheduler

# Steps that only evaluate expressions have no effects, so many of them may share one commit.
_EVENTS_IN_A_COMMIT = 500
# A job that it has handed to itself waits meanwhile.
_ROUNDS_OF_A_JOB_THREAD = 8


class Observer(Struct, kw_only=True):
    """Whoever started an attempt.

    `began` gets the run's id once it is recorded, and `watch` each change of a step. While `attends` gives true, the
    process stays with a run that only waits for a person or a signal.
    """

    began: Callable[[str], None] = lambda _: None
    watch: Callable[[Progress], None] | None = None
    attends: Callable[[], bool] = lambda: False


class Driver:
    """`wake` carries on another run that a signal of this one has woken."""

    def __init__(
        self,
        scheduler: Scheduler,
        journal: Journal,
        starter: Starter,
        counts: SharedCounts,
        clock: Clock,
        observer: Observer,
        wake: Callable[[str], None],
    ) -> None:
        self._scheduler = scheduler
        self._journal = journal
        self._starter = starter
        self._counts = counts
        self._clock = clock
        self._observer = observer
        self._wake = wake
        self._mailbox = Mailbox(journal.store, journal.run)
        self._arrivals: deque[Event] = deque()
        # A round is taken by whichever thread has the turn. The one in `drive` sleeps until it gets a wake-up.
        self._turn = threading.Lock()
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._fault: BaseException | None = None
        self._router = ChannelRouter(str(journal.store.run_folder(journal.run.id)), self._tell)
        self._events: deque[Event | None] = deque()
        self._to_start: dict[str, Start] = {}
        self._to_cancel: list[Job] = []
        self._to_delete: list[int] = []
        self._to_signal: deque[SendSignal] = deque()
        self._to_report: dict[str, Row] = {}

    def stop(self, by: str) -> None:
        """May be called from any thread, or from a signal handler."""
        self._tell(Stop(by))

    def drive(self) -> None:
        scheduler = self._scheduler
        try:
            while True:
                with self._turn:
                    if self._fault is not None:
                        raise self._fault
                    self._round()
                    if self._end_if_over():
                        return
                    deadline, working = scheduler.next_deadline, scheduler.is_working
                    has_more = scheduler.busy or self._events
                if not (has_more or self._arrivals):
                    self._clock.wait(self._wakeups, deadline, working)
        finally:
            # The turn is never given back, so that no thread takes a round after the end.
            self._turn.acquire()
            self._router.close()

    def _tell(self, event: Event) -> None:
        self._arrivals.append(event)
        self._wakeups.put(None)

    def _job_updated(self, job: Job, submission: Submission) -> None:
        self._tell(JobUpdated(job.step, job.number, submission))

    def _job_ended(self, event: JobEnded) -> None:
        """The job's thread takes the next round itself, and so usually the next job: waking another costs more."""
        scheduler = self._scheduler
        self._arrivals.append(event)
        for _ in range(_ROUNDS_OF_A_JOB_THREAD):
            # Whoever has the turn looks at the arrivals once more after giving it up.
            if not self._arrivals or not self._turn.acquire(blocking=False):
                return
            try:
                if self._fault is None:
                    self._round()
                in_flow = scheduler.is_working and not (scheduler.busy or self._events)
                # `drive` wakes every LOOK_EVERY anyway, so only a deadline before that needs a wake-up.
                deadline = scheduler.next_deadline
                in_flow &= deadline is None or deadline > self._clock.now() + LOOK_EVERY
            except BaseException as fault:
                self._fault, in_flow = fault, False
            finally:
                self._turn.release()
            if not in_flow:
                break
        self._wakeups.put(None)

    def _round(self) -> None:
        """Handle what has happened, commit, and act."""
        scheduler, events, now = self._scheduler, self._events, self._clock.now()
        if scheduler.busy:
            events.append(None)
        events += self._mailbox.collect(now)
        while self._arrivals:
            events.append(self._arrivals.popleft())
        if self._is_overdue(now):
            events += [*self._mailbox.collect_all(), Tick()]
        if events and (shared := scheduler.shared_values):
            with self._journal.store.transaction():
                shared.update(self._journal.shared_values(shared))
                committed = self._handle_and_commit()
        else:
            committed = self._handle_and_commit()
        self._act(committed)
        if self._counts.is_in_use and not scheduler.busy:
            events += self._counts.settle(now)
        scheduler.replay_idle_scopes(self._journal.steps.rows_within)
        if scheduler.wants_a_replay and not self._events:
            self._counts.start_over()
            scheduler.replay({row.id: row for row in self._journal.steps.rows()})

    def _handle_and_commit(self) -> list[Row]:
        for _ in range(_EVENTS_IN_A_COMMIT):
            if not self._events or self._scheduler.ending is not None:
                break
            self._handle(self._events.popleft())
        return self._commit()

    def _end_if_over(self) -> bool:
        if self._scheduler.ending is None:
            return not (self._events or self._arrivals) and self._leave_waiting()
        # Nothing of the run is left alive by the time that others can see it has ended.
        self._starter.close()
        self._journal.end(self._scheduler.ending, self._clock.now(), self._scheduler.seconds_worked)
        return True

    def _is_overdue(self, now: float) -> bool:
        return (deadline := self._scheduler.next_deadline) is not None and deadline <= now

    def _stays(self) -> bool:
        return self._scheduler.needs_a_process or (not self._scheduler.is_paused and self._observer.attends())

    def _leave_waiting(self) -> bool:
        """Whoever replies before this commit counts on us to notice; whoever does so after carries the run on."""
        if self._stays() or self._is_overdue(self._clock.now()):
            return False
        with self._journal.store.transaction():
            self._events += [event for event in self._mailbox.collect_all() if self._scheduler.wants(event)]
            if not self._events:
                self._journal.end(Ending("waiting"), self._clock.now(), self._scheduler.seconds_worked)
        return not self._events

    def _handle(self, event: Event | None) -> None:
        journal = self._journal
        if isinstance(event, Stop) and event.step is None:
            journal.run.stopped_by = event.by
        for instruction in self._scheduler.handle(event, self._clock.now()):
            match instruction:
                case Record():
                    # Progress is shown in this order, which should be that of the last change.
                    journal.rows.pop(instruction.row.id, None)
                    journal.rows[instruction.row.id] = instruction.row
                case Start():
                    job = instruction.job
                    if instruction.group is not None:
                        job.ends = self._router.ends(instruction.group, job.step)
                    if job.batch is not None:
                        job.report = partial(self._job_updated, job)
                    if ended := self._starter.at_once(instruction):
                        self._events.append(ended)
                    else:
                        self._to_start[job.step] = instruction
                case Report():
                    self._to_report[instruction.row.id] = instruction.row
                case Cancel(job) if job.submitted is None and job.step in self._to_start:
                    del self._to_start[job.step]
                    self._events.append(JobEnded(job.step, Cancelled(may_have_acted=False)))
                case Cancel(job):
                    self._to_cancel.append(job)
                case OpenChannels() | Leave() | Pull() | CloseChannels():
                    self._router.obey(instruction)
                case KeepTemp(folders):
                    self._starter.temp_folders.keep(folders)
                case DeleteTemp(folders):
                    self._to_delete += folders
                case TakeCounts() | ReturnCounts():
                    self._counts.obey(instruction)
                case SendSignal():
                    self._to_signal.append(instruction)
                case _:
                    journal.add(instruction)
                    if isinstance(instruction, OpenWait):
                        self._mailbox.expect_mail()

    def _commit(self) -> list[Row]:
        now, journal = self._clock.now(), self._journal
        if not self._to_signal:
            return journal.commit(now, self._scheduler.seconds_worked)
        # A signal and its step's result are one commit, so a crash neither loses nor repeats it.
        with journal.store.transaction():
            rows = journal.commit(now, self._scheduler.seconds_worked)
            while self._to_signal:
                self._handle(self._mailbox.send(self._to_signal.popleft(), self._clock.now()))
                rows += journal.commit(now, self._scheduler.seconds_worked)
        return rows

    def _act(self, committed: list[Row]) -> None:
        if self._to_delete:
            self._starter.temp_folders.delete(self._to_delete)
            self._to_delete.clear()
        for start in self._to_start.values():
            self._starter.submit(start, self._job_ended)
        for job in self._to_cancel:
            self._starter.cancel(job, self._tell)
        while self._mailbox.woken:
            self._wake(self._mailbox.woken.pop())
        if watch := self._observer.watch:
            for row in ({row.id: row for row in committed} | self._to_report).values():
                if row.status != "pending":
                    watch(row.progress())
        self._to_start.clear()
        self._to_cancel.clear()
        self._to_report.clear()
