"""The default executor: threads, and worker processes for what a thread cannot do."""

import threading
from typing import TYPE_CHECKING

from pipec_model.graph import stages
from pipec_runtime.executors.threads import ThreadExecutor
from pipec_runtime.job import Cancelled, Failed, Job, Outcome
from pipec_runtime.perform import perform
from pipec_runtime.stages.groups import ProcessGroup

if TYPE_CHECKING:
    from pipec_runtime.executors.workers import WorkerPool

_SILENT_STAGES = (
    stages.EMPTY,
    stages.TEMPLATE,
    stages.FAIL,
    stages.PLACEHOLDERS,
    stages.GLOB,
    stages.COPY,
    stages.MOCK,
)


class LocalExecutor(ThreadExecutor):
    """Enforces timeouts. Each job has a thread, which does the work or attends the process that does."""

    def __init__(self) -> None:
        super().__init__()
        self._pool: WorkerPool | None = None

    def close(self) -> None:
        super().close()
        if self._pool:
            self._pool.close()

    def _needs_worker(self, job: Job) -> bool:
        """A thread cannot be killed, and what its libraries and children print cannot be masked."""
        node = job.task.node
        if node.stage == stages.SHELL:
            return False
        return job.timed or node.timeout is not None or (bool(job.task.secrets) and node.stage not in _SILENT_STAGES)

    def _group_for(self, job: Job) -> ProcessGroup | None:
        if not self._needs_worker(job):
            return super()._group_for(job)
        if self._pool is None:
            from pipec_runtime.executors.workers import WorkerPool

            self._pool = WorkerPool()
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
