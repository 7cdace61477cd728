"""What a Python step knows of itself."""

import os
from contextvars import ContextVar
from pathlib import Path

from pipec_model.errors import PipecError
from pipec_runtime.jobs.job import Job


class StepContext:
    """The running step, as `pipec.context()` gives it."""

    __slots__ = ("_job",)

    def __init__(self, job: Job) -> None:
        self._job = job

    @property
    def dir(self) -> Path:
        """A fresh folder for the files of this try, made on first use."""
        os.makedirs(self._job.folder, exist_ok=True)
        return Path(self._job.folder)

    @property
    def step(self) -> str:
        """The step's id, such as `Each[2]/Charge`."""
        return self._job.step

    @property
    def attempt(self) -> int:
        """Which try this is, from 1."""
        return self._job.attempt

    @property
    def cpus(self) -> int:
        """How many cores this try was given."""
        return self._job.needs.cpus

    @property
    def memory(self) -> int | None:
        """How many bytes this try was given, or None if the task asks for none."""
        return self._job.needs.memory


def context() -> StepContext:
    """The step whose Python code is calling. Anywhere else it raises `PipecError`."""
    job = current_job.get()
    if job is None:
        raise PipecError("no_step", "`pipec.context()` works only in a running Python step or stage, on its own thread")
    return StepContext(job)


current_job: ContextVar[Job | None] = ContextVar("pipec_job", default=None)
