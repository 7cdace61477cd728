"""The backend of this machine: threads, and worker processes for what a thread cannot do or does slowly."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING

from msgspec import Struct

from pipec_model.graph import stages
from pipec_model.graph.needs import GPUS
from pipec_model.graph.nodes import StageNode
from pipec_runtime.jobs.job import Cancelled, Failed, Job, Outcome, Place
from pipec_runtime.jobs.machine import usable_cores
from pipec_runtime.jobs.process_groups import GRACE_SECONDS, ProcessGroup
from pipec_runtime.stages.built_in import BUILT_IN
from pipec_runtime.stages.perform import perform, release

if TYPE_CHECKING:
    from pipec_runtime.backends.worker_pool import WorkerPool

# These compute nothing that is worth a trip to another process.
_LIGHT_STAGES = (stages.EMPTY, stages.FAIL, stages.MOCK)
# These run no code of the user's, and so print nothing.
_SILENT_STAGES = (*_LIGHT_STAGES, stages.TEMPLATE, *BUILT_IN)


def needs_worker(node: StageNode, timed: bool, has_secrets: bool, prefers_workers: bool) -> bool:
    """A thread cannot be killed, what its libraries and children print cannot be masked, and it shares one core,
    one current folder and one set of GPUs.
    """
    if node.stage == stages.SHELL:
        return False
    if prefers_workers and node.stage not in _LIGHT_STAGES:
        return True
    if GPUS in node.needs and node.stage not in _SILENT_STAGES:
        return True
    return timed or node.isolated or node.has_timeout or (has_secrets and node.stage not in _SILENT_STAGES)


class _Work(Struct):
    """`group` cancels the job, if its work can be ended."""

    job: Job
    done: Callable[[Job, Outcome], None]
    group: ProcessGroup | None
    pool: "WorkerPool | None"
    thread: "_Thread"


class _Thread(threading.Thread):
    def __init__(self, serve: Callable[[SimpleQueue[_Work | None]], None]) -> None:
        self.inbox: SimpleQueue[_Work | None] = SimpleQueue()
        super().__init__(target=serve, args=(self.inbox,), name="pipec-step", daemon=True)
        self.start()


class LocalBackend:
    """Each job has a thread, which does the work or attends the process that does. Threads are reused, and are
    daemons, since a Python step can only be abandoned. `early_workers` load while the run is being recorded.

    Whoever pops a job from `_running` calls its `done`. A pop is atomic, so that happens once and needs no lock.
    """

    def __init__(self, prefers_workers: bool = False, early_workers: int = 0) -> None:
        self._prefers_workers = prefers_workers
        # What scripts and workers get, whatever a Python step does to this process's own.
        self._environment = dict(os.environb)
        self._threads: list[_Thread] = []
        self._idle: list[_Thread] = []
        self._running: dict[int, _Work] = {}
        self._places: set[Place] = set()
        self._pool: WorkerPool | None = None
        if early_workers:
            self._open_pool().start_early(early_workers)

    @property
    def capacity(self) -> int:
        return usable_cores()

    def submit(self, job: Job, done: Callable[[Job, Outcome], None]) -> None:
        try:
            thread = self._idle.pop()
        except IndexError:
            self._threads.append(thread := _Thread(self._serve))
        task = job.task
        is_command = task.node.stage == stages.SHELL or job.software is not None
        in_worker = not is_command and needs_worker(task.node, job.timed, bool(task.secrets), self._prefers_workers)
        group = ProcessGroup(self._environment) if in_worker or is_command else None
        self._places.add(task.place)
        work = self._running[id(job)] = _Work(job, done, group, self._open_pool() if in_worker else None, thread)
        thread.inbox.put(work)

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
        for thread in self._threads:
            thread.inbox.put(None)
        for work in running:
            if work.group:
                work.thread.join(2 * GRACE_SECONDS)
        for place in self._places:
            release(place)
        self._threads, self._idle, self._places = [], [], set()
        if self._pool:
            self._pool.close()

    def _open_pool(self) -> "WorkerPool":
        if self._pool is None:
            from pipec_runtime.backends.worker_pool import WorkerPool

            self._pool = WorkerPool(self._environment)
        return self._pool

    def _serve(self, inbox: SimpleQueue[_Work | None]) -> None:
        idle = self._idle
        while work := inbox.get():
            job = work.job
            outcome = _perform(job, work.group, work.pool) if id(job) in self._running else Cancelled()
            # Idle before `done`, so that the job which it sets off finds this thread.
            idle.append(work.thread)
            if self._running.pop(id(job), None):
                work.done(job, outcome)


def _perform(job: Job, group: ProcessGroup | None, pool: "WorkerPool | None") -> Outcome:
    if group and pool:
        return pool.perform(job, lambda: group.cancelled)
    if group is None or (seconds := job.timeout) is None:
        return perform(job, group)
    expired = False

    def expire() -> None:
        nonlocal expired
        expired = not group.cancelled
        group.cancel()

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
    timer.daemon = True
    timer.start()
    outcome = perform(job, group)
    timer.cancel()
    return Failed.by_timeout(seconds) if expired and isinstance(outcome, Cancelled) else outcome
