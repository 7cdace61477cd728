"""What a Python step knows of itself, and where its prints go."""

import os
import sys
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar, TextIO

from pipec_model.errors import PipecError
from pipec_runtime.job import Job
from pipec_runtime.logs import open_log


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


def context() -> StepContext:
    """The step whose Python code is calling. Anywhere else it raises `PipecError`."""
    inside = _current.get()
    if inside is None:
        raise PipecError("no_step", "`pipec.context()` works only in a running Python step or stage, on its own thread")
    return StepContext(inside.job)


class InsideStep:
    """Within this block, `context()` gives the job's step and `sys.stdout` and `sys.stderr` lead to its log."""

    __slots__ = ("_log", "_token", "ended", "job")

    # Set in a worker process, whose parent writes the logs.
    log_pipe: ClassVar[int | None] = None

    def __init__(self, job: Job) -> None:
        self.job = job
        self.ended = False
        self._log: TextIO | None = None

    def __enter__(self) -> None:
        # The routers are never taken out, since an abandoned step may print at any time.
        if type(sys.stdout) is not _Router:
            sys.stdout = _Router(sys.stdout)
        if type(sys.stderr) is not _Router:
            sys.stderr = _Router(sys.stderr)
        self._token = _current.set(self)

    def __exit__(self, *error: object) -> None:
        _current.reset(self._token)
        self.ended = True
        if self._log is not None:
            self._log.close()
            if self.log_pipe is None and not os.path.getsize(self.job.log):
                os.unlink(self.job.log)

    def log(self) -> TextIO:
        if self._log is None:
            descriptor = open_log(self.job) if self.log_pipe is None else os.dup(self.log_pipe)
            self._log = open(descriptor, "a", 1, "utf-8", "backslashreplace")  # noqa: SIM115
        return self._log


class _Router:
    """Stands for the step's log inside a step, and for the original stream elsewhere."""

    def __init__(self, original: TextIO) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        inside = _current.get()
        return getattr(self._original if inside is None or inside.ended else inside.log(), name)


_current: ContextVar[InsideStep | None] = ContextVar("pipec_step", default=None)
