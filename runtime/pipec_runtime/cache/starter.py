"""Starts the driver's jobs: each gets an earlier result if one may stand in, and else goes to the backend."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import asdict

from pipec_model.graph.stages import EMPTY
from pipec_runtime.cache.key import Seen
from pipec_runtime.cache.lookup import Finder
from pipec_runtime.cache.result import Unusable
from pipec_runtime.files.digests import Contents, TooMuch
from pipec_runtime.jobs.job import Backend, Cancelled, Job, Outcome, Succeeded
from pipec_runtime.scheduler.messages import JobEnded, Start
from pipec_runtime.stages.perform import perform

Tell = Callable[[JobEnded], None]


class Starter:
    """A job that needs much of the disk for its key first has a thread of its own, which a stop abandons."""

    def __init__(self, finder: Finder, backend: Backend) -> None:
        self._finder = finder
        self._backend = backend
        # The jobs on such a thread. The lock makes handing one to the backend and cancelling it exclusive.
        self._looking: set[int] = set()
        self._lock = threading.Lock()
        # What a glance saw of the jobs that have to run.
        self._seen: dict[int, Seen] = {}

    def at_once(self, start: Start) -> JobEnded | None:
        """How the job ends, if that takes no effect and no more than a few small files."""
        job, node = start.job, start.job.task.node
        known = self._finder.know(node)
        if known.needs_disk or known.has_channels:
            return self._after_a_glance(start) if known.needs_disk else None
        if self._finder.earlier is not None and (reused := self._reused(start, Seen(known.code))):
            return reused
        return JobEnded(job.step, perform(job), seen=known.seen) if node.stage == EMPTY else None

    def submit(self, start: Start, tell: Tell) -> None:
        """`tell` is called once, from any thread."""
        job = start.job
        seen = self._seen.pop(job.number, None)
        if seen is None and self._finder.know(job.task.node).needs_disk:
            self._looking.add(job.number)
            threading.Thread(target=self._look, args=(start, tell), name="pipec-reuse", daemon=True).start()
        else:
            with self._lock:
                self._backend.submit(job, partial(self._ended, seen, tell))

    def cancel(self, job: Job, tell: Tell) -> None:
        with self._lock:
            if job.number in self._looking:
                self._looking.remove(job.number)
                tell(JobEnded(job.step, Cancelled()))
            else:
                self._backend.cancel(job)

    def close(self) -> None:
        with self._lock:
            self._looking.clear()
            self._backend.close()

    def _after_a_glance(self, start: Start) -> JobEnded | None:
        job, contents = start.job, self._finder.few_contents()
        try:
            seen = self._finder.look(job.task.node, job.reads, contents)
            reused = self._reused(start, seen, contents)
        except (Unusable, TooMuch):
            return None
        if reused is None:
            self._seen[job.number] = seen
        return reused

    def _look(self, start: Start, tell: Tell) -> None:
        job, seen, reused = start.job, None, None
        try:
            with suppress(Unusable):
                seen = self._finder.look(job.task.node, job.reads)
                reused = self._reused(start, seen)
        finally:
            with self._lock:
                is_wanted = job.number in self._looking
                self._looking.discard(job.number)
                if is_wanted and not reused:
                    self._backend.submit(job, partial(self._ended, seen, tell))
            if is_wanted and reused:
                tell(reused)

    def _reused(self, start: Start, seen: Seen, contents: Contents | None = None) -> JobEnded | None:
        job, finder = start.job, self._finder
        if start.forced or finder.is_named_by_only(job.step) or not (job.task.node.cache or finder.earlier):
            return None
        try:
            result, _ = finder.find(job.step, job.task.node, job.reads, seen, start.follows_work, job.folder, contents)
        except Unusable:
            return None
        known = finder.know(job.task.node)
        return JobEnded(job.step, result.outcome, True, asdict(result.seen) if known.needs_disk else known.seen)

    def _ended(self, seen: Seen | None, tell: Tell, job: Job, outcome: Outcome) -> None:
        known = self._finder.know(job.task.node)
        ended = JobEnded(job.step, outcome, seen=None if known.needs_disk else known.seen)
        try:
            if seen is not None and isinstance(outcome, Succeeded):
                seen = self._finder.keep(job.task.node, job.reads, seen, outcome, job.folder)
                ended.seen = None if seen is None else asdict(seen)
        finally:
            tell(ended)
