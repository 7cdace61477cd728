"""Runs jobs on threads of this process."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from msgspec import Struct

from pipec_model.graph.stages import SHELL
from pipec_runtime.perform import perform, release
from pipec_runtime.stages.groups import GRACE_SECONDS, ProcessGroup
from pipec_runtime.work.job import Cancelled, Job, Outcome, Place


class _Work(Struct):
    job: Job
    done: Callable[[Job, Outcome], None]
    group: ProcessGroup | None
    worker: "_Worker"


class _Worker(Struct):
    inbox: SimpleQueue[_Work | None]
    thread: threading.Thread


class ThreadExecutor:
    """Threads are made on demand and reused. They are daemons, since a Python step can only be abandoned.

    Whoever pops a job from `_running` calls its `done`. A pop is atomic, so that happens once and needs no lock.
    """

    def __init__(self) -> None:
        # What scripts and workers get, whatever a Python step does to this process's own.
        self._environment = dict(os.environb)
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._running: dict[int, _Work] = {}
        self._places: set[Place] = set()

    @property
    def capacity(self) -> int:
        return os.cpu_count() or 1

    def submit(self, job: Job, done: Callable[[Job, Outcome], None]) -> None:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = self._hire()
        work = _Work(job, done, self._group_for(job), worker)
        self._places.add(job.task.place)
        self._running[id(job)] = work
        worker.inbox.put(work)

    def cancel(self, job: Job) -> None:
        work = self._running.get(id(job))
        if work and work.group:
            work.group.cancel()
        elif work and self._running.pop(id(job), None):
            work.done(job, Cancelled())

    def close(self) -> None:
        running = list(self._running.values())
        for work in running:
            self.cancel(work.job)
        for worker in self._workers:
            worker.inbox.put(None)
        for work in running:
            if work.group:
                work.worker.thread.join(2 * GRACE_SECONDS)
        for place in self._places:
            release(place)
        self._workers, self._idle, self._places = [], [], set()

    def _group_for(self, job: Job) -> ProcessGroup | None:
        """What cancels the job, if its work can be ended."""
        return ProcessGroup(self._environment) if job.task.node.stage == SHELL else None

    def _perform(self, job: Job, group: ProcessGroup | None) -> Outcome:
        return perform(job, group)

    def _hire(self) -> _Worker:
        inbox: SimpleQueue[_Work | None] = SimpleQueue()
        worker = _Worker(inbox, threading.Thread(target=self._serve, args=(inbox,), name="pipec-step", daemon=True))
        worker.thread.start()
        self._workers.append(worker)
        return worker

    def _serve(self, inbox: SimpleQueue[_Work | None]) -> None:
        idle = self._idle
        while work := inbox.get():
            job = work.job
            outcome = self._perform(job, work.group) if id(job) in self._running else Cancelled()
            # Idle before `done`, so that the job which it sets off finds this thread.
            idle.append(work.worker)
            if self._running.pop(id(job), None):
                work.done(job, outcome)
