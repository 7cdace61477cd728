"""The executors of this machine: threads, and worker processes for what a thread cannot do or does slowly."""

import threading
from typing import TYPE_CHECKING

from pipec_model.graph import stages
from pipec_model.graph.nodes import StageNode
from pipec_runtime.executors.threads import ThreadExecutor
from pipec_runtime.perform import perform
from pipec_runtime.stages.built_in import BUILT_IN
from pipec_runtime.stages.groups import ProcessGroup
from pipec_runtime.work.job import Cancelled, Failed, Job, Outcome

if TYPE_CHECKING:
    from pipec_runtime.executors.workers import WorkerPool

# These compute nothing that is worth a trip to another process.
_LIGHT_STAGES = (stages.EMPTY, stages.FAIL, stages.MOCK)
# These run no code of the user's, and so print nothing.
_SILENT_STAGES = (*_LIGHT_STAGES, stages.TEMPLATE, *BUILT_IN)


def needs_worker(node: StageNode, timed: bool, has_secrets: bool, prefers_workers: bool) -> bool:
    """A thread cannot be killed, what its libraries and children print cannot be masked, and it shares one core."""
    if node.stage == stages.SHELL:
        return False
    if prefers_workers and node.stage not in _LIGHT_STAGES:
        return True
    return timed or node.timeout is not None or (has_secrets and node.stage not in _SILENT_STAGES)


class LocalExecutor(ThreadExecutor):
    """Enforces timeouts. Each job has a thread, which does the work or attends the process that does.

    `early_workers` are started at once, so that they load while the run is being recorded.
    """

    def __init__(self, prefers_workers: bool = False, early_workers: int = 0) -> None:
        super().__init__()
        self._prefers_workers = prefers_workers
        self._pool: WorkerPool | None = None
        if early_workers:
            self._open_pool().start_early(early_workers)

    def close(self) -> None:
        super().close()
        if self._pool:
            self._pool.close()

    def _needs_worker(self, job: Job) -> bool:
        return needs_worker(job.task.node, job.timed, bool(job.task.secrets), self._prefers_workers)

    def _open_pool(self) -> "WorkerPool":
        if self._pool is None:
            from pipec_runtime.executors.workers import WorkerPool

            self._pool = WorkerPool(self._environment)
        return self._pool

    def _group_for(self, job: Job) -> ProcessGroup | None:
        if not self._needs_worker(job):
            return super()._group_for(job)
        self._open_pool()
        return ProcessGroup()

    def _perform(self, job: Job, group: ProcessGroup | None) -> Outcome:
        if group and self._pool and self._needs_worker(job):
            return self._pool.perform(job, lambda: group.cancelled)
        if group and job.task.node.timeout is not None:
            return _script_within(job.task.node.timeout, job, group)
        return perform(job, group)


def _script_within(seconds: float, job: Job, group: ProcessGroup) -> Outcome:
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
