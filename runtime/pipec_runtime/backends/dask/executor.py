"""The run's side of a cluster: it picks a worker for each job, and hears from the desk how the job ended.

A job is pinned to its worker, so a worker that leaves the roster takes its jobs with it. Dask could not spread them
itself, as it counts no load for a task that has left its worker's thread pool.
"""

import logging
import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import dask.config
from distributed import Future
from msgspec import Struct
from msgspec.structs import replace

from pipec_runtime.backends.dask.connection import Line
from pipec_runtime.backends.dask.scheduler_plugin import ENDED, PRINTED, ROSTER, WITHDRAWN, Roster
from pipec_runtime.backends.dask.transport import QueueWire, open_wires
from pipec_runtime.backends.dask.worker_agent import attend
from pipec_runtime.cache.key import Subject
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
    future: "Future[None] | None" = None
    wires: dict[str, QueueWire] = {}


class DaskBackend:
    """`held` is closed with the executor. Whoever takes a job out of `_works` calls its `done`, outside the lock."""

    def __init__(self, plan: Plan, line: Line, held: ExitStack) -> None:
        self._line = line
        self._held = held
        self._plan = plan
        self._touches_files: dict[str, bool] = {}
        self._lock = threading.Lock()
        self._roster: Roster = line.call("roster")
        self._load: Counter[str | None] = Counter()
        self._works: dict[int, _Work] = {}
        # When to give up on a job, and with what outcome.
        self._deadlines: dict[int, tuple[float, Outcome]] = {}
        self._missed: set[str | None] = set()
        self._is_closed = False
        threading.Thread(target=self._listen, name="pipec-cluster", daemon=True).start()

    @property
    def capacity(self) -> int:
        return sum(threads for threads, _, _ in self._roster.values())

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
            if job.number in self._works:
                self._deadlines[job.number] = time.monotonic() + _CANCEL_SECONDS, Cancelled()
                self._line.post("cancel", job.number)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with self._held:
            with suppress(OSError):
                self._line.call("finish")
            for number in list(self._works):
                self._end(number, Cancelled())

    def _dispatch(self, work: _Work) -> bool:
        """Send the job to the least busy worker that may take it, if there is one.

        One that Dask has paused or is retiring starts nothing, so it comes last.
        """
        job, placement = work.job, work.job.task.node.placement
        busyness = {
            address: (not is_running, self._load[address] / threads, len(resources))
            for address, (threads, resources, is_running) in self._roster.items()
            if placement is None or placement in resources
        }
        if not busyness:
            return False
        if job.task.key not in self._touches_files:
            self._touches_files[job.task.key] = Subject(self._plan, job.task.node).touches_files
        work.worker = min(busyness, key=busyness.__getitem__)
        self._load[work.worker] += 1
        arguments = (
            pickle.dumps(replace(job, ends=None, report=None)),
            job.ends is not None,
            self._touches_files[job.task.key],
        )
        key = f"{job.task.node.id}-{self._line.desk}-{job.number}"
        work.future = self._submit(attend, self._line.desk, *arguments, key=key, workers=[work.worker])
        work.future.add_done_callback(partial(self._task_ended, job.number, work.worker))
        if job.ends is not None:
            work.wires = open_wires(self._line, job, on_worker=False)
            for wire in work.wires.values():
                threading.Thread(target=relay, args=(job.ends, wire), name="pipec-channel", daemon=True).start()
        return True

    def _hold(self, work: _Work) -> None:
        job, placement = work.job, work.job.task.node.placement
        lack = f"no Dask worker offers the resource `{placement}`" if placement else "the Dask cluster has no worker"
        start = f"dask worker {self._line.address}" + (f" --resources {placement}=1" if placement else "")
        failure = Failed("step_failed", f"{lack} after {PATIENCE_SECONDS:g}s; start one with `{start}`")
        self._deadlines[job.number] = time.monotonic() + PATIENCE_SECONDS, failure
        notice = f"{lack}: `{job.step}` waits up to {PATIENCE_SECONDS:g}s for one, such as `{start}`"
        _write_log(job, f"{notice}\n".encode())
        if placement not in self._missed:
            self._missed.add(placement)
            logging.getLogger("pipec").warning(notice)
        # An adaptive cluster grows only for a task that waits in its scheduler.
        work.future = self._submit(int, resources={placement: 1} if placement else None)

    def _submit(self, *call: Any, **options: Any) -> Any:
        # Dask advises its own ways with large arguments, which a pipeline cannot follow.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._line.client.submit(*call, pure=False, **options)

    def _task_ended(self, number: int, worker: str, future: "Future[None]") -> None:
        """A task fails only if pipec itself cannot work on that worker."""
        if future.status == "error":
            with suppress(Exception):
                problem = f"the Dask worker {worker} could not run it: {future.exception()!r}"
                self._line.post("tell", ENDED, number, pickle.dumps(Failed("worker_lost", problem)))

    def _listen(self) -> None:
        while not self._is_closed:
            try:
                for note in self._line.call("notes", _TICK_SECONDS):
                    self._hear(*note)
            except Exception as error:
                for number in list(self._works):
                    self._end(number, self._broken(error))
                time.sleep(_TICK_SECONDS)
            for number, (deadline, outcome) in list(self._deadlines.items()):
                if deadline <= time.monotonic():
                    self._end(number, outcome)

    def _broken(self, error: Exception) -> Failed:
        return Failed("worker_lost", f"the run lost its Dask scheduler at {self._line.address}: {error}", fatal=True)

    def _hear(self, kind: str, number: int, data: Any) -> None:
        if kind == ROSTER:
            self._change_roster(data)
        elif kind == ENDED:
            self._end(number, pickle.loads(data))
        elif kind == WITHDRAWN:
            self._end(number, Cancelled())
        elif kind == PRINTED and (work := self._works.get(number)):
            _write_log(work.job, data)

    def _change_roster(self, roster: Roster) -> None:
        with self._lock:
            self._roster = roster
            lost = [work for work in self._works.values() if work.worker and work.worker not in roster]
            for number, work in self._works.items():
                if work.worker is None and self._dispatch(work):
                    self._missed.discard(work.job.task.node.placement)
                    self._deadlines.pop(number, None)
        for work in lost:
            # Should the worker come back at the same address, the job must not start there after all.
            self._line.post("cancel", work.job.number)
            self._end(work.job.number, Failed("worker_lost", f"its Dask worker {work.worker} has gone"))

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
        if work.future:
            work.future.release()


def _write_log(job: Job, data: bytes) -> None:
    with suppress(StepError), closing(Log(job)) as log:
        log.write(data)
