"""What a Dask worker keeps for one run, and how it does the run's jobs.

Steps run in processes of their own, as with `--executor processes`: so they can be killed, and neither a step's crash
nor its imports touch the worker, which other runs share.
"""

import os
import pickle
import shutil
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from distributed import Worker, get_worker, secede
from msgspec.structs import replace

from pipec_runtime.backends.dask import internals
from pipec_runtime.backends.dask.connection import Connection
from pipec_runtime.backends.dask.scheduler_plugin import ENDED, PRINTED
from pipec_runtime.backends.dask.transport import open_wires
from pipec_runtime.backends.local import LocalBackend
from pipec_runtime.channels.remote import RemoteEnds
from pipec_runtime.jobs.job import Cancelled, Failed, Job, Outcome, Place
from pipec_runtime.jobs.logs import PIPE_BYTES
from pipec_runtime.jobs.process_groups import end_watcher

_LOG_SECONDS = 0.2


def run_job(plugin: str, pickled: bytes, is_member: bool, touches_files: bool) -> None:
    """The Dask task of one job. Its outcome goes to the plugin, so Dask has no result to keep or compute again."""
    # The run has counted its slots, and a job must not wait for a thread that another member of its unit holds.
    secede()
    job: Job = pickle.loads(pickled)
    worker = get_worker()
    with _lock:
        key = plugin, worker.address
        if key not in _agents:
            with ExitStack() as on_failure:
                connection = on_failure.enter_context(
                    closing(
                        Connection(plugin, worker.scheduler.address, security=internals.as_a_client(worker.security))
                    )
                )
                _agents[key] = _Agent(connection, worker, job.task.place)
                on_failure.pop_all()
        agent = _agents[key]
    agent.run_job(job, is_member, touches_files)


class _Agent:
    """A worker that cannot see the run's folder works in a mirror: the run's paths, below a folder of its own."""

    def __init__(self, connection: Connection, worker: Worker, place: Place) -> None:
        self._address = worker.address
        self._mirror = os.path.join(worker.local_directory, connection.plugin)
        self._connection = connection
        self._backend = LocalBackend(prefers_workers=True)
        self._lock = threading.Lock()
        self._running: dict[int, Job] = {}
        self._cancelled: set[int] = set()
        self._is_closed = False
        self._shares_files = sees(place.files)
        self._place = Place(
            folder=place.folder if self._shares_files and sees(place.folder) else self._copy_code(place.folder),
            cwd=place.cwd if sees(place.cwd) else self._make(place.cwd),
            files=place.files if self._shares_files else self._make(place.files),
        )
        self._connection.call("join", self._address)
        threading.Thread(target=self._follow_orders, name="pipec-agent", daemon=True).start()

    def run_job(self, job: Job, is_member: bool, touches_files: bool) -> None:
        if self._connection.call("claim", job.number, self._address):
            outcome = self._refusal(job, touches_files) or self._perform(job, is_member)
            if not self._is_closed:
                self._connection.call("tell", ENDED, job.number, pickle.dumps((outcome, job.usage)))

    def _refusal(self, job: Job, touches_files: bool) -> Failed | None:
        worker = f"the Dask worker {self._address}"
        if touches_files and not self._shares_files:
            problem = f"{worker} cannot see the run's folder {job.task.place.files}"
            return Failed("step_failed", f"it takes or gives files, which needs a shared file system, and {problem}")
        if unset := [name for name in job.task.node.secrets if name not in os.environ]:
            return Failed("step_failed", f"it needs the environment variable `{unset[0]}`, which {worker} lacks")
        return None

    def _perform(self, job: Job, is_member: bool) -> Outcome:
        ends = RemoteEnds(open_wires(self._connection, job, on_worker=True)) if is_member else None
        here = replace(job, task=replace(job.task, place=self._place), ends=ends)
        outcome, job.usage = self._await(here), here.usage
        if isinstance(outcome, Failed):
            outcome.traceback = outcome.traceback.replace(self._mirror, "")
        return ends.conclude(outcome) if ends else outcome

    def _await(self, job: Job) -> Outcome:
        ended: SimpleQueue[Outcome] = SimpleQueue()
        with self._lock:
            if self._is_closed or job.number in self._cancelled:
                return Cancelled()
            self._running[job.number] = job
            self._backend.submit(job, lambda _, outcome: ended.put(outcome))
        outcome, sent = None, 0
        while outcome is None:
            with suppress(Empty):
                outcome = ended.get(timeout=_LOG_SECONDS)
            if not (self._shares_files or self._is_closed):
                sent = self._send_log(job, sent)
        del self._running[job.number]
        return outcome

    def _send_log(self, job: Job, sent: int) -> int:
        with suppress(FileNotFoundError), open(job.log, "rb") as log:
            log.seek(sent)
            while data := log.read(PIPE_BYTES):
                self._connection.call("tell", PRINTED, job.number, data)
                sent += len(data)
        return sent

    def _follow_orders(self) -> None:
        """Cancel what the run asks for, and end all work once it, or the scheduler, has gone."""
        with suppress(OSError):
            while (number := self._connection.call("order", self._address)) is not None:
                with self._lock:
                    self._cancelled.add(number)
                    if job := self._running.get(number):
                        self._backend.cancel(job)
        with self._lock:
            self._is_closed = True
        self._backend.close()
        shutil.rmtree(self._mirror, ignore_errors=True)
        with _lock:
            del _agents[self._connection.plugin, self._address]
            if not _agents:
                end_watcher()
        with suppress(OSError):
            self._connection.call("leave", self._address)
        self._connection.close()

    def _copy_code(self, folder: str) -> str:
        for path, source in self._connection.call("sources").items():
            Path(self._make(os.path.dirname(path)), os.path.basename(path)).write_bytes(source)
        return self._make(folder)

    def _make(self, folder: str) -> str:
        mirrored = self._mirror + folder
        os.makedirs(mirrored, exist_ok=True)
        return mirrored


def sees(folder: str) -> bool:
    return os.path.isdir(folder)


_agents: dict[tuple[str, str], _Agent] = {}
_lock = threading.Lock()
