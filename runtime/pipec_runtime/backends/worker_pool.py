"""Worker processes, each of which can be killed with all that it started.

A worker is a fresh interpreter that leads a process group, as a script does: so the terminal's Ctrl-C misses it, and
the watcher ends it if this process dies. Jobs and outcomes cross a socket, and so do the wires of a job's channels.
All that it prints comes back through a pipe, so only this process writes logs.
"""

import math
import os
import select
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from multiprocessing.connection import Pipe
from typing import Any

from pipec_runtime.backends.sockets import offer_wire
from pipec_runtime.channels.remote import wire_names
from pipec_runtime.jobs.job import Cancelled, Failed, Job, Outcome, StepError
from pipec_runtime.jobs.logs import CHUNK_BYTES, PIPE_BYTES, Log
from pipec_runtime.jobs.machine import GPU_VARIABLE
from pipec_runtime.jobs.process_groups import GRACE_SECONDS, ProcessGroup, how_it_ended
from pipec_runtime.stages.python.tracebacks import failure_of

_CANCEL_CHECK_SECONDS = 0.05


class WorkerPool:
    """Workers are started on demand and reused. Any number of threads may call `perform` at once."""

    def __init__(self, environment: Mapping[bytes, bytes]) -> None:
        self._environment = environment
        self._idle: list[_Worker] = []

    def start_early(self, count: int) -> None:
        """What keeps a worker from starting is left for the step that needs one to report."""
        with suppress(StepError, OSError):
            for _ in range(count):
                self._idle.append(_Worker(self._environment))

    def perform(self, job: Job, cancelled: Callable[[], bool]) -> Outcome:
        """Block until the job has ended, passed its timeout or been cancelled. Never raises."""
        worker = None
        try:
            worker = self._take() if job.gpus is None else self._start_with(job.gpus)
            with closing(Log(job)) as log:
                outcome = worker.perform(job, log, cancelled)
        except Exception as error:
            if worker:
                worker.end()
            return failure_of(error)
        if job.gpus is not None:
            _retire([worker])
        elif not worker.ended:
            self._idle.append(worker)
        return outcome

    def close(self) -> None:
        workers, self._idle = self._idle, []
        _retire(workers)

    def _start_with(self, gpus: tuple[str, ...]) -> "_Worker":
        """CUDA reads its variable only once, and keeps a GPU's memory until the process ends. So it is for one job."""
        return _Worker({**self._environment, os.fsencode(GPU_VARIABLE): os.fsencode(",".join(gpus))})

    def _take(self) -> "_Worker":
        with suppress(IndexError):
            while (worker := self._idle.pop()).died_idle():
                worker.end()
            return worker
        return _Worker(self._environment)


def _retire(workers: list["_Worker"]) -> None:
    """Let them exit by themselves, which flushes their files, and kill those that linger."""
    workers = [worker for worker in workers if not worker.ended]
    for worker in workers:
        worker.dismiss()
    deadline = time.monotonic() + GRACE_SECONDS
    for worker in workers:
        worker.await_exit(deadline)
        worker.end()


class _Interrupted(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _Worker:
    def __init__(self, environment: Mapping[bytes, bytes]) -> None:
        self.ended = False
        self._ready = False
        self._tasks_sent: set[str] = set()
        self._group = ProcessGroup(environment)
        self._connection, theirs = Pipe()
        reader, writer = os.pipe()
        self._printed = open(reader, "rb", 0)  # noqa: SIM115
        os.set_blocking(reader, False)
        with theirs, open(writer, "wb", 0):
            self._pid = self._group.start_python("pipec_runtime.backends.worker", "serve()", writer, theirs.fileno())

    def perform(self, job: Job, log: Log, cancelled: Callable[[], bool]) -> Outcome:
        outcome: Outcome
        try:
            if not self._ready:
                # The interpreter's start is not the step's time.
                self._receive(log, cancelled, None)
                self._ready = True
            self._send(job)
            outcome, job.usage = self._receive(log, cancelled, job.timeout)
        except _Interrupted as interrupted:
            self._kill()
            outcome = interrupted.outcome
        except (EOFError, ConnectionError):
            outcome = Failed("worker_lost", f"its worker process {how_it_ended(self._kill())}")
        log.write(self._printed.read(PIPE_BYTES) or b"")
        if self.ended:
            self.end()
        return outcome

    def died_idle(self) -> bool:
        return self._ready and self._connection.poll()

    def dismiss(self) -> None:
        if not self._ready:
            self._kill()
        with suppress(ConnectionError):
            self._connection.send(None)

    def await_exit(self, deadline: float) -> None:
        poll = select.poll()
        poll.register(self._printed, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0 and poll.poll(left * 1000) and self._printed.read(PIPE_BYTES):
            pass

    def end(self) -> None:
        if not self.ended:
            self._kill()
        self._connection.close()
        self._printed.close()

    def _send(self, job: Job) -> None:
        task = job.task
        new_task = None if task.key in self._tasks_sent else task
        wires = wire_names(task) if job.ends else []
        self._connection.send((task.key, new_task, job.step, job.number, job.attempt, job.reads, job.needs, wires))
        self._tasks_sent.add(task.key)
        if job.ends:
            for _ in wires:
                offer_wire(job.ends, self._connection, self._pid)

    def _kill(self) -> int:
        self.ended = True
        self._group.end()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])

    def _receive(self, log: Log, cancelled: Callable[[], bool], timeout: float | None) -> Any:
        """The worker's next message. What it prints meanwhile is logged."""
        seconds = math.inf if timeout is None else timeout
        deadline = time.monotonic() + seconds
        poll = select.poll()
        poll.register(self._connection, select.POLLIN)
        poll.register(self._printed, select.POLLIN)
        while not cancelled():
            left = max(deadline - time.monotonic(), 0)
            ready = dict(poll.poll(min(left, _CANCEL_CHECK_SECONDS) * 1000))
            if self._connection.fileno() in ready:
                return self._connection.recv()
            if not left:
                raise _Interrupted(Failed.by_timeout(seconds))
            if ready and (data := self._printed.read(CHUNK_BYTES)):
                log.write(data)
            elif ready:
                poll.unregister(self._printed)
        raise _Interrupted(Cancelled())
