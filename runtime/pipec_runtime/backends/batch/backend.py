"""Follows each job of a batch system from its submission to its outcome.

One thread makes all calls to the system, which may block for a minute while a controller is down. Another watches the
file system and the deadlines, so results arrive meanwhile. A pool reads the results.

A job is submitted only when it is known that none exists for its try. After a resume, or a submission that got no
answer, that is `UNSURE` until a listing shows no job of its name while its folder shows no claim.
"""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import Enum, auto
from math import inf

import msgspec

from pipec_runtime.backends.batch import outcomes
from pipec_runtime.backends.batch.job_folder import JobFolder, Record, take_notices
from pipec_runtime.backends.batch.system import BatchJob, BatchSystem, JobStatus, State
from pipec_runtime.jobs.job import Cancelled, Done, Failed, Job, Outcome, Submission
from pipec_runtime.jobs.secrets import Secrets
from pipec_runtime.options import Options
from pipec_runtime.stages.perform import prepare
from pipec_runtime.stages.python.tracebacks import failure_of

# The time between two listings is half of the time since the first job, within these bounds. A job that has failed,
# and waits for the system's word on why, shortens it to the last.
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS, URGENT_POLL_SECONDS = 2.0, 30.0, 5.0
CANCEL_SECONDS = 8.0

# A job can stay listed as completing for long after its step has failed.
_VERDICT_SECONDS = 60.0
_SHORTEST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.05, 0.5
_READERS = 64

_log = logging.getLogger("pipec")


class _Phase(Enum):
    UNSENT = auto()
    SENDING = auto()
    UNSURE = auto()
    SENT = auto()
    # The system is done with it, but its record may show up late.
    GONE = auto()
    READING = auto()


class _Work:
    def __init__(self, job: Job, done: Done, submission: Submission) -> None:
        self.job, self.done, self.submission = job, done, submission
        self.folder = JobFolder(job)
        self.phase = _Phase.UNSURE if job.submitted else _Phase.UNSENT
        self.record: Record | None = None
        self.status: JobStatus | None = None
        self.is_cancelled = self.cancel_was_sent = False
        self.deadline = inf
        self.ended_at = 0.0


class BatchBackend:
    capacity = 0

    def __init__(self, name: str, system: BatchSystem, options: Options) -> None:
        self._name, self._system, self._options = name, system, options
        self._environment = dict(os.environ)
        self._changed = threading.Condition()
        self._works: dict[int, _Work] = {}
        self._unsent: dict[_Work, None] = {}
        self._to_cancel: dict[_Work, None] = {}
        # Those with a deadline, whose folders are looked at directly.
        self._awaited: dict[_Work, None] = {}
        self._readers = ThreadPoolExecutor(_READERS, "pipec-result")
        self._first_job_at = self._last_poll_at = self._last_news_at = 0.0
        self._is_urgent = self._is_held = self._is_silent = False
        self._closed = threading.Event()

    def submit(self, job: Job, done: Done) -> None:
        """Or attach, if the job was `submitted` before."""
        work = _Work(job, done, job.submitted or Submission(self._name))
        with self._changed:
            self._works[job.number] = work
            self._last_news_at = time.monotonic()
            if not self._first_job_at:
                self._first_job_at = self._last_poll_at = self._last_news_at
                self._start_threads(job)
            if work.phase is _Phase.UNSENT:
                self._unsent[work] = None
            else:
                self._is_urgent = True
                self._look_for_record(work)
            self._changed.notify()

    def cancel(self, job: Job) -> None:
        with self._changed:
            work = self._works.get(job.number)
            if work is None or work.is_cancelled or work.phase is _Phase.READING:
                return
            work.is_cancelled = True
            if work.phase is _Phase.UNSENT:
                self._end(work, lambda: Cancelled(may_have_acted=False))
            else:
                self._to_cancel[work] = None
                self._await(work, CANCEL_SECONDS)
                self._changed.notify()

    def close(self) -> None:
        """Jobs that were not cancelled go on, for a resume to find."""
        self._closed.set()
        with self._changed:
            self._works.clear()
            self._changed.notify()
        self._readers.shutdown(wait=False, cancel_futures=True)

    def _start_threads(self, job: Job) -> None:
        self._secrets = Secrets(job.task.secrets, self._environment)
        threading.Thread(target=self._call_system, name="pipec-batch", daemon=True).start()
        threading.Thread(target=self._watch, args=(job.task.place.files,), name="pipec-notices", daemon=True).start()

    # Calls to the system, which are made outside the lock.

    def _call_system(self) -> None:
        while call := self._next_call():
            call()

    def _next_call(self) -> Callable[[], None] | None:
        with self._changed:
            while not self._closed.is_set():
                wait = self._next_poll_at() - time.monotonic() if self._works else None
                if self._to_cancel:
                    works, self._to_cancel = list(self._to_cancel), {}
                    return lambda: self._send_cancels(works)
                if wait is not None and wait <= 0:
                    return self._poll
                if self._unsent and not self._is_held:
                    del self._unsent[work := next(iter(self._unsent))]
                    work.phase = _Phase.SENDING
                    return lambda: self._send(work)
                self._changed.wait(wait)
        return None

    def _next_poll_at(self) -> float:
        usual = min(max((self._last_poll_at - self._first_job_at) / 2, FIRST_POLL_SECONDS), LONGEST_POLL_SECONDS)
        return self._last_poll_at + (min(usual, URGENT_POLL_SECONDS) if self._is_urgent else usual)

    def _send(self, work: _Work) -> None:
        job, folder, needs = work.job, work.folder, work.job.needs
        try:
            folder.write(job, prepare(job))
            with folder.locked_script() as lock:
                request = BatchJob(
                    name=folder.name,
                    script=folder.script,
                    lock=lock,
                    log=job.log,
                    environment=self._environment | self._secrets.for_a_batch_job(),
                    options=self._options.placement_of(job.task.node).options,
                    cpus=needs.cpus,
                    memory=needs.memory,
                    gpus=needs.gpus,
                    time=needs.time,
                )
                sent = self._try_to_submit(request)
        except Exception as error:
            failure = failure_of(error)
            with self._changed:
                self._end(work, lambda: failure)
            return
        with self._changed:
            if work.phase is _Phase.SENDING:
                self._after_sending(work, sent)
            elif isinstance(sent, str):
                work.submission = msgspec.structs.replace(work.submission, id=sent)

    def _try_to_submit(self, request: BatchJob) -> str | Exception:
        try:
            return str(self._system.submit(request))
        except Exception as error:
            return error

    def _after_sending(self, work: _Work, sent: str | Exception) -> None:
        if isinstance(sent, str):
            work.phase = _Phase.SENT
            self._update(work, id=sent, reason=None)
        elif isinstance(sent, ConnectionError) or (
            isinstance(sent, BlockingIOError) and any(each.phase is _Phase.SENT for each in self._works.values())
        ):
            work.phase, self._is_held, self._is_urgent = _Phase.UNSURE, True, isinstance(sent, ConnectionError)
            self._last_poll_at = time.monotonic()
            self._update(work, reason=self._secrets.mask(str(sent)))
        else:
            work.folder.withdraw()
            self._end(work, lambda: Failed("step_failed", f"{self._name} refused its job: {sent}"))

    def _send_cancels(self, works: list[_Work]) -> None:
        withdrawn = {work for work in works if work.folder.withdraw()}
        if any(work.submission.id is None for work in works):
            self._poll()
        try:
            if ids := [work.submission.id for work in works if work.submission.id]:
                self._system.cancel(ids)
        except Exception as error:
            _log.warning("%s could not cancel the jobs %s: %s", self._name, " ".join(ids), error)
        with self._changed:
            for work in works:
                work.cancel_was_sent = True
                work.folder.unlink_step()
                if work in withdrawn:
                    self._end(work, lambda: Cancelled(may_have_acted=False))

    def _poll(self) -> None:
        with self._changed:
            asked = [work for work in self._works.values() if work.phase in (_Phase.SENT, _Phase.UNSURE)]
        # A command that an earlier process started may be about to submit the job.
        asked = [work for work in asked if work.phase is _Phase.SENT or not work.folder.is_being_submitted()]
        listed: dict[str | None, list[JobStatus]] = defaultdict(list)
        try:
            for fields in self._system.poll():
                status = JobStatus(*fields)
                listed[status.id].append(status)
                listed[status.name].append(status)
        except Exception as error:
            if not self._is_silent:
                _log.warning("%s does not answer, and will be asked again: %s", self._name, error)
            self._is_silent, self._last_poll_at = True, time.monotonic()
            return
        with self._changed:
            self._is_silent = self._is_held = False
            self._last_poll_at = time.monotonic()
            for work in asked:
                if work.phase is not _Phase.READING:
                    self._judge(work, listed[work.folder.name] or listed[work.submission.id])
            self._is_urgent = any(
                work.phase is _Phase.UNSURE or (work.phase is _Phase.SENT and work.record)
                for work in self._works.values()
            )

    # All that follows runs under the lock, but for the reading of results.

    def _judge(self, work: _Work, listed: list[JobStatus]) -> None:
        if live := next((status for status in listed if status.state in ("queued", "running")), None):
            work.phase = _Phase.SENT
            is_queued = live.state == "queued" and work.submission.state == "queued"
            reason = live.reason or None if is_queued else None
            self._update(work, id=live.id, state="queued" if is_queued else "running", reason=reason)
        elif work.phase is _Phase.UNSURE and not (listed or work.submission.id or work.folder.has_begun()):
            work.phase = _Phase.UNSENT
            self._unsent[work] = None
        else:
            work.phase = _Phase.GONE
            work.status = next((status for status in listed if status.state != "ended"), None)
            if listed:
                self._update(work, id=listed[0].id)
            if not work.is_cancelled:
                self._await(work, self._options.file_latency)
            self._look_for_record(work)
            if work.phase is _Phase.GONE and (work.record or work.is_cancelled or self._killed_as(work)):
                self._read(work)

    def _watch(self, run_files: str) -> None:
        pause = _SHORTEST_LOOK_SECONDS
        while not self._closed.wait(pause):
            notices = list(take_notices(run_files))
            with self._changed:
                now = time.monotonic()
                for number, event in notices:
                    self._last_news_at = now
                    if (work := self._works.get(number)) and work.phase is not _Phase.READING:
                        self._update(work, state="running", reason=None)
                        if event == "ended" and not work.is_cancelled:
                            self._await(work, _VERDICT_SECONDS + self._options.file_latency)
                for work in list(self._awaited):
                    self._look_for_record(work)
                    if work.deadline <= now and work.phase is not _Phase.READING:
                        self._read(work)
            pause = min(max((now - self._last_news_at) / 10, _SHORTEST_LOOK_SECONDS), _LONGEST_LOOK_SECONDS)

    def _await(self, work: _Work, seconds: float) -> None:
        work.deadline = time.monotonic() + seconds
        self._awaited[work] = None

    def _look_for_record(self, work: _Work) -> None:
        # Until the submission has returned, the job's id is not known.
        if work.phase is _Phase.SENDING:
            return
        is_new = work.record is None
        work.record = work.record or work.folder.record()
        if work.record is None:
            return
        if work.record.tells_all or work.is_cancelled or work.phase is _Phase.GONE:
            self._read(work)
        elif is_new:
            self._await(work, _VERDICT_SECONDS)
            self._is_urgent = True
            self._changed.notify()

    def _update(self, work: _Work, **changes: str | None) -> None:
        if (submission := msgspec.structs.replace(work.submission, **changes)) != work.submission:
            work.submission = submission
            if work.job.report:
                work.job.report(submission)

    def _killed_as(self, work: _Work) -> tuple[State, str] | None:
        return outcomes.killed_as(work.job, work.folder, self._system, work.status)

    def _read(self, work: _Work) -> None:
        is_over = work.record is not None or work.phase is _Phase.GONE
        if work.is_cancelled and not (work.cancel_was_sent or is_over):
            job = work.submission.id or work.folder.name
            _log.warning("%s does not answer, so its job %s may go on; cancel it by hand", self._name, job)
        self._end(work, lambda: self._outcome(work))

    def _end(self, work: _Work, outcome: Callable[[], Outcome]) -> None:
        if work.phase is _Phase.READING or self._closed.is_set():
            return
        work.phase, work.ended_at = _Phase.READING, time.monotonic()
        for waiting in (self._unsent, self._awaited):
            waiting.pop(work, None)
        del self._works[work.job.number]
        self._readers.submit(self._deliver, work, outcome)

    def _deliver(self, work: _Work, read: Callable[[], Outcome]) -> None:
        try:
            outcome = read()
        except Exception as error:
            outcome = failure_of(error)
        with suppress(OSError):
            if not os.path.getsize(work.job.log):
                os.remove(work.job.log)
        work.done(work.job, self._secrets.guard(outcome))

    def _outcome(self, work: _Work) -> Outcome:
        job, folder, record = work.job, work.folder, work.record
        job.usage = record.usage if record else None
        if record and (record.tells_all or (record.succeeded and not (work.is_cancelled or self._killed_as(work)))):
            give_up = work.ended_at + (0 if work.is_cancelled else self._options.file_latency)
            while True:
                outcome = outcomes.result_of(job, folder, record)
                is_late = isinstance(outcome, Failed) and outcome.code == "output_missing"
                if not is_late or time.monotonic() >= give_up or self._closed.wait(_LONGEST_LOOK_SECONDS):
                    return outcome
        has_begun = not folder.withdraw()
        if work.is_cancelled:
            return Cancelled(has_begun)
        label = f"the {self._name} job {work.submission.id or folder.name}"
        return outcomes.failure_of(job, folder, label, record, self._killed_as(work), has_begun)
