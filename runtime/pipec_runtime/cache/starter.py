"""Starts the driver's jobs: each gets an earlier result if one may stand in, and else goes to the backend."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import to_builtins

from pipec_model.graph.stages import EMPTY
from pipec_runtime.cache.execution import Execution, Executions
from pipec_runtime.cache.key import Digests
from pipec_runtime.cache.lookup import Lookup, Snapshot
from pipec_runtime.cache.result import Unusable
from pipec_runtime.files.identity import Identities, TooMuch
from pipec_runtime.jobs.job import Backend, Cancelled, Failed, Job, Outcome, Succeeded
from pipec_runtime.scheduler.messages import JobEnded, Start
from pipec_runtime.stages.perform import perform

Tell = Callable[[JobEnded], None]


class Starter:
    """A job that needs much of the disk before it can run first has a thread of its own, which a stop abandons."""

    def __init__(self, lookup: Lookup, backend: Backend, executions: Executions) -> None:
        self.temp_folders = executions.temp_folders
        self._lookup = lookup
        self._backend = backend
        self._executions = executions
        # The jobs on such a thread. The lock makes handing one to the backend and cancelling it exclusive.
        self._preparing: set[int] = set()
        self._lock = threading.Lock()
        # What a quick look saw of the jobs that have to run.
        self._snapshots: dict[int, Snapshot] = {}

    def at_once(self, start: Start) -> JobEnded | None:
        """How the job ends, if that takes no effect and little of the disk."""
        job, node = start.job, start.job.task.node
        facts = self._lookup.facts_of(node)
        if job.submitted is not None:
            if os.path.exists(job.batch_script):
                return None
            job.submitted = None
        if facts.needs_disk:
            with suppress(TooMuch):
                found = self._look_up(start, self._lookup.identities.quick())
                if isinstance(found, JobEnded):
                    return found
                if found is not None:
                    self._snapshots[job.number] = found
            return None
        if not facts.has_channels and (reused := self._reused(start, Digests(facts.code), self._lookup.identities)):
            return reused
        if start.lacks_files:
            return JobEnded(job.step, Cancelled(), needs_files=True)
        return (
            JobEnded(job.step, perform(job), digests=facts.digests)
            if node.stage == EMPTY and not facts.has_channels and start.fault is None
            else None
        )

    def submit(self, start: Start, tell: Tell) -> None:
        """`tell` is called once, from any thread."""
        job, execution = start.job, None
        snapshot, facts = self._snapshots.pop(job.number, None), self._lookup.facts_of(job.task.node)
        if snapshot is not None:
            with suppress(TooMuch, OSError):
                execution = self._executions.before(job, snapshot, self._lookup.identities.quick())
        if execution or (not facts.touches_disk and self._executions.is_plain(job)):
            with self._lock:
                self._hand_over(start, execution, tell)
        else:
            self._preparing.add(job.number)
            threading.Thread(
                target=self._prepare, args=(start, snapshot, tell), name="pipec-files", daemon=True
            ).start()

    def cancel(self, job: Job, tell: Tell) -> None:
        with self._lock:
            if job.number in self._preparing and job.submitted is not None:
                self._preparing.remove(job.number)
                self._backend.submit(job, partial(self._ended, None, lambda _: tell(JobEnded(job.step, Cancelled()))))
                self._backend.cancel(job)
            elif job.number in self._preparing:
                self._preparing.remove(job.number)
                tell(JobEnded(job.step, Cancelled(may_have_acted=False)))
            else:
                self._backend.cancel(job)

    def close(self) -> None:
        with self._lock:
            self._preparing.clear()
            self._backend.close()
        self._executions.close()

    def _prepare(self, start: Start, snapshot: Snapshot | None, tell: Tell) -> None:
        job, identities = start.job, self._lookup.identities
        ready: Execution | JobEnded = JobEnded(job.step, Failed("step_failed", "its files could not be prepared"))
        try:
            is_unseen = snapshot is None and self._lookup.facts_of(job.task.node).needs_disk
            found = self._look_up(start, identities) if is_unseen else snapshot
            ready = found if isinstance(found, JobEnded) else self._executions.before(job, found, identities)
        except OSError as error:
            ready = JobEnded(
                job.step, Failed("step_failed", f"cannot prepare its input files: {error.strerror or error}")
            )
        finally:
            with self._lock:
                is_wanted = job.number in self._preparing
                self._preparing.discard(job.number)
                if is_wanted and isinstance(ready, Execution):
                    self._hand_over(start, ready, tell)
                elif is_wanted and job.submitted is not None:
                    # Its job is under way, whatever has become of its inputs.
                    self._hand_over(start, None, tell)
            if is_wanted and isinstance(ready, JobEnded) and job.submitted is None:
                tell(ready)

    def _hand_over(self, start: Start, execution: Execution | None, tell: Tell) -> None:
        if start.fault is None:
            self._backend.submit(start.job, partial(self._ended, execution, tell))
        else:
            # Telling may start the next job, which needs the lock.
            threading.Thread(target=tell, args=(JobEnded(start.job.step, start.fault),), daemon=True).start()

    def _look_up(self, start: Start, identities: Identities) -> JobEnded | Snapshot | None:
        """How the job ends without running, or else what it is about to read, if that can be told."""
        job, lookup, snapshot = start.job, self._lookup, None
        with suppress(Unusable):
            snapshot = lookup.look_roughly(job.task.node, job.reads, identities)
            if (
                snapshot.is_rough
                and self._may_reuse(start)
                and lookup.has_result(job.task.node, job.reads, snapshot.digests)
            ):
                snapshot = lookup.look_closely(job.task.node, job.reads, identities)
            if reused := self._reused(start, snapshot.digests, identities):
                return reused
        return JobEnded(job.step, Cancelled(), needs_files=True) if start.lacks_files else snapshot

    def _may_reuse(self, start: Start) -> bool:
        job, lookup = start.job, self._lookup
        return bool(job.task.node.cache or lookup.earlier) and not (
            start.forced or job.submitted or job.folder_number or lookup.is_named_by_only(job.step)
        )

    def _reused(self, start: Start, digests: Digests, identities: Identities) -> JobEnded | None:
        job, lookup, node = start.job, self._lookup, start.job.task.node
        if not self._may_reuse(start):
            return None
        try:
            result, _ = lookup.find(job.step, node, job.reads, digests, start.follows_work, job.folder, identities)
        except Unusable:
            return None
        if result.lacks_files and not start.may_lack_files:
            identities.note_present(job.folder)
            return None
        if not (facts := lookup.facts_of(node)).needs_disk:
            return JobEnded(job.step, result.outcome, True, facts.digests)
        if result.digests.made:
            self._executions.note_shared(job.folder, result.kept_in if result.kept_in != job.folder else None)
        ended = JobEnded(job.step, result.outcome, True, to_builtins(result.digests), lacks_files=result.lacks_files)
        self.temp_folders.note_result(ended.digests)
        if node.temp and not result.lacks_files:
            # Without the mark, the files merely stay.
            with suppress(OSError):
                self.temp_folders.mark(job.folder)
        return ended

    def _ended(self, execution: Execution | None, tell: Tell, job: Job, outcome: Outcome) -> None:
        facts = self._lookup.facts_of(job.task.node)
        ended = JobEnded(job.step, outcome)
        try:
            if execution is not None:
                ended = self._executions.after(job, execution, outcome)
            else:
                self._lookup.identities.note_work()
            if not facts.needs_disk:
                ended.digests = facts.digests
            if isinstance(outcome, Succeeded):
                ended.warning = ended.warning or outcome.warning
        finally:
            ended.usage = job.usage
            tell(ended)
