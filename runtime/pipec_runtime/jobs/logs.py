"""A step's log file."""

import os
from contextlib import suppress
from typing import BinaryIO

from pipec_runtime.jobs.job import Job, StepError
from pipec_runtime.jobs.secrets import Secrets

# The most that a pipe can hold, so one read empties it.
PIPE_BYTES = 2**20
CHUNK_BYTES = 2**16

_TAIL_BYTES = 1000


class Log:
    """Takes what a step's process prints, and masks it on the way. The file is made by the first bytes.

    `tail` is the end of what was written.
    """

    def __init__(self, job: Job) -> None:
        self.tail = b""
        self._job = job
        self._file: BinaryIO | None = None
        self._secrets = Secrets(job.task.secrets) if job.task.secrets else None
        self._held = b""

    def write(self, data: bytes) -> None:
        if self._secrets:
            data, self._held = self._secrets.mask_so_far(self._held + data)
        self._append(data)

    def close(self) -> None:
        if self._secrets:
            self._append(self._secrets.mask_last(self._held))
        if self._file:
            # Every write is flushed, so this can only repeat a fault that `_append` has reported.
            with suppress(OSError):
                self._file.close()

    def _append(self, data: bytes) -> None:
        if not data:
            return
        self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        try:
            self._file = self._file or open(open_log(self._job), "ab")  # noqa: SIM115
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise StepError("step_failed", f"cannot write its log {self._job.log}: {error.strerror}") from None


def open_log(job: Job) -> int:
    """A descriptor that appends to the job's log, with no masking."""
    os.makedirs(job.task.place.files, exist_ok=True)
    return os.open(job.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
