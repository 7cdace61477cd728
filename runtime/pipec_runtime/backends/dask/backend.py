"""The run's side of a cluster: it picks a worker for each job, and hears from the plugin how the job ended.

A job is pinned to its worker, since Dask counts no load for a task that has left its worker's thread pool and so could
not spread them. Until a worker has claimed it, a job may be sent to another too: only the first claim holds.
"""

import logging
import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

import dask.config
from distributed import Future, KilledWorker
from msgspec import Struct
from msgspec.structs import replace

from pipec_runtime.backends.dask.connection import Connection
from pipec_runtime.backends.dask.scheduler_plugin import ENDED, PRINTED, WITHDRAWN, WORKERS, Workers
from pipec_runtime.backends.dask.transport import QueueWire, open_wires
from pipec_runtime.backends.dask.worker_agent import run_job
from pipec_runtime.cache.key import NodeKeys
from pipec_runtime.channels.remote import relay
from pipec_runtime.jobs.job import Cancelled, Failed, Job, Outcome, StepError
from pipec_runtime.jobs.logs import Log
from pipec_runtime.plan import Plan

PATIENCE_SECONDS = 300

# A worker that has frozen never answers a cancellation.
_CANCEL_SECONDS = 10
_TICK_SECONDS = 0.5


class _Work(Struct):
    job: Job
    done: Callable[[Job, Outcome], None]
    worker: str | None = None
    futures: "list[Future[None]]" = []
    is_cancelled: bool = False
    wires: dict[str, QueueWire] = {}


class DaskBackend:
    """`held` is closed with the executor. Whoever takes a job out of `_works` calls its `done`, outside the lock."""

    def __init__(self, plan: Plan, connection: Connection, held: ExitStack) -> None:
        self._connection = connection
        self._held = ExitStack()
        self._held.enter_context(_without_tracebacks())
        self._held.enter_context(held)
        self._plan = plan
        self._touches_files: dict[str, bool] = {}
        self._lock = threading.Lock()
        self._workers: Workers = connection.call("workers")
        self._load: Counter[str | None] = Counter()
        self._works: dict[int, _Work] = {}
        # When to give up on a job, and with what outcome.
        self._deadlines: dict[int, tuple[float, Outcome]] = {}
        self._missed: set[str | None] = set()
        self._is_closed = False
        threading.Thread(target=self._listen, name="pipec-cluster", daemon=True).start()

    @property
    def capacity(self) -> int:
        return sum(threads for threads, _, _ in self._workers.values())

    def submit(self, job: Job, done: Callable[[Job, Outcome], None]) -> None:
        with self._lock:
            work = self._works[job.number] = _Work(job, done)
            try:
                if not self._dispatch(work):
                    self._hold(work)
            except Exception as error:
                self._deadlines[job.number] = 0, self._broken(error)

    def cancel(self, job: Job) -> None:
        with self._lock:
            if work := self._works.get(job.number):
                work.is_cancelled = True
                self._deadlines[job.number] = time.monotonic() + _CANCEL_SECONDS, Cancelled()
                self._connection.post("cancel", job.number)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with self._held:
            with suppress(OSError):
                self._connection.call("finish")
            for number in list(self._works):
                self._end(number, Cancelled())

    def _dispatch(self, work: _Work) -> bool:
        """Send the job to the least busy worker that may take it and is starting tasks, if there is one."""
        job, placement = work.job, work.job.task.node.placement
        busyness = {
            address: (self._load[address] / threads, len(resources))
            for address, (threads, resources, is_running) in self._workers.items()
            if is_running and (placement is None or placement in resources)
        }
        if not busyness:
            return False
        if job.task.key not in self._touches_files:
            self._touches_files[job.task.key] = NodeKeys(self._plan, job.task.node).touches_files
        work.worker = min(busyness, key=busyness.__getitem__)
        self._load[work.worker] += 1
        pickled = pickle.dumps(replace(job, ends=None))
        arguments = self._connection.plugin, pickled, job.ends is not None, self._touches_files[job.task.key]
        key = f"{job.task.node.id}-{self._connection.plugin}-{job.number}-{len(work.futures)}"
        work.futures.append(future := self._submit(run_job, *arguments, key=key, workers=[work.worker]))
        future.add_done_callback(partial(self._task_ended, job.number, work.worker))
        if job.ends is not None and not work.wires:
            work.wires = open_wires(self._connection, job, on_worker=False)
            for wire in work.wires.values():
                threading.Thread(target=relay, args=(job.ends, wire), name="pipec-channel", daemon=True).start()
        return True

    def _hold(self, work: _Work) -> None:
        job, placement = work.job, work.job.task.node.placement
        lack = f"no Dask worker offers the resource `{placement}`" if placement else "the Dask cluster has no worker"
        if any(placement is None or placement in resources for _, resources, _ in self._workers.values()):
            lack = "each Dask worker that could take it is paused or retiring"
        start = f"dask worker {self._connection.address}" + (f" --resources {placement}=1" if placement else "")
        failure = Failed("step_failed", f"{lack} after {PATIENCE_SECONDS:g}s; start one with `{start}`")
        self._deadlines[job.number] = time.monotonic() + PATIENCE_SECONDS, failure
        notice = f"{lack}: `{job.step}` waits up to {PATIENCE_SECONDS:g}s for one, such as `{start}`"
        _write_log(job, f"{notice}\n".encode())
        if placement not in self._missed:
            self._missed.add(placement)
            logging.getLogger("pipec").warning(notice)
        # An adaptive cluster grows only for a task that waits in its scheduler.
        work.futures.append(self._submit(int, resources={placement: 1} if placement else None))

    def _submit(self, *call: Any, **options: Any) -> Any:
        # Dask advises its own ways with large arguments, which a pipeline cannot follow.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._connection.client.submit(*call, pure=False, **options)

    def _task_ended(self, number: int, worker: str, future: "Future[None]") -> None:
        """A task fails only if pipec itself cannot work on that worker."""
        if future.status == "error" and (work := self._works.get(number)) and work.worker == worker:
            with suppress(Exception):
                if isinstance(future.exception(), KilledWorker):
                    # The next list of workers settles whether it had begun.
                    return
                problem = f"the Dask worker {worker} could not run it: {future.exception()!r}"
                self._connection.post("tell", ENDED, number, pickle.dumps((Failed("worker_lost", problem), None)))

    def _listen(self) -> None:
        while not self._is_closed:
            try:
                for message in self._connection.call("messages", _TICK_SECONDS):
                    self._hear(*message)
            except Exception as error:
                for number in list(self._works):
                    self._end(number, self._broken(error))
                time.sleep(_TICK_SECONDS)
            for number, (deadline, outcome) in list(self._deadlines.items()):
                if deadline <= time.monotonic():
                    self._end(number, outcome)

    def _broken(self, error: Exception) -> Failed:
        return Failed(
            "worker_lost", f"the run lost its Dask scheduler at {self._connection.address}: {error}", fatal=True
        )

    def _hear(self, kind: str, number: int, data: Any) -> None:
        if kind == WORKERS:
            self._change_workers(data[0], dict(data[1]))
        elif kind == ENDED:
            outcome, usage = pickle.loads(data)
            if work := self._works.get(number):
                work.job.usage = usage
            self._end(number, outcome)
        elif kind == WITHDRAWN:
            self._end(number, Cancelled())
        elif kind == PRINTED and (work := self._works.get(number)):
            _write_log(work.job, data)

    def _change_workers(self, workers: Workers, claims: dict[int, str]) -> None:
        """A job that has begun is lost with its worker. One that has not moves to a worker that can start it."""
        lost = []
        with self._lock:
            self._workers = workers
            for number, work in self._works.items():
                if number in claims:
                    if claims[number] not in workers:
                        lost.append((number, claims[number]))
                    elif work.worker is None and not work.is_cancelled:
                        self._deadlines.pop(number, None)
                elif not work.is_cancelled and not (work.worker in workers and workers[work.worker][2]):
                    self._move(work)
        for number, worker in lost:
            self._end(number, Failed("worker_lost", f"its Dask worker {worker} has gone"))

    def _move(self, work: _Work) -> None:
        was_held = work.worker is None
        self._load[work.worker] -= 1
        work.worker = None
        if self._dispatch(work):
            self._missed.discard(work.job.task.node.placement)
            self._deadlines.pop(work.job.number, None)
        elif not was_held:
            self._hold(work)

    def _end(self, number: int, outcome: Outcome) -> None:
        with self._lock:
            work = self._works.pop(number, None)
            self._deadlines.pop(number, None)
            if work is None:
                return
            self._load[work.worker] -= 1
        for wire in work.wires.values():
            wire.close()
        work.done(work.job, outcome)
        # Dask pauses after each message that it sends, so the job that `done` has started goes first.
        for future in work.futures:
            future.release()


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Dask logs one for each call that a lost scheduler cuts off, and the run reports that loss itself."""

    def keep(record: logging.LogRecord) -> bool:
        return record.exc_info is None

    handlers = list(logging.getLogger("distributed").handlers)
    for handler in handlers:
        handler.addFilter(keep)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(keep)


def _write_log(job: Job, data: bytes) -> None:
    with suppress(StepError), closing(Log(job)) as log:
        log.write(data)
