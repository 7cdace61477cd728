"""A Python step's standard streams: empty input, and output that goes to its log."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, ClassVar, TextIO

from pipec_runtime.jobs.job import Job
from pipec_runtime.jobs.logs import open_log

_NAMES = ("stdin", "stdout", "stderr")


class StepStreams:
    """Each is opened on first use."""

    __slots__ = ("_input", "_job", "_log", "ended")

    # Set in a worker process, whose parent writes the logs.
    log_pipe: ClassVar[int | None] = None

    def __init__(self, job: Job) -> None:
        self.ended = False
        self._job = job
        self._input: TextIO | None = None
        self._log: TextIO | None = None

    def get(self, name: str) -> TextIO:
        if name == "stdin":
            self._input = self._input or open(os.devnull, encoding="utf-8")  # noqa: SIM115
            return self._input
        if self._log is None:
            descriptor = open_log(self._job) if self.log_pipe is None else os.dup(self.log_pipe)
            self._log = open(descriptor, "a", 1, "utf-8", "backslashreplace")  # noqa: SIM115
        return self._log

    def close(self) -> None:
        self.ended = True
        for stream in (self._input, self._log):
            if stream is not None:
                # The step may have detached the stream's buffer.
                with suppress(ValueError):
                    stream.close()
        if self._log is not None and self.log_pipe is None and not os.path.getsize(self._job.log):
            os.unlink(self._job.log)


def route_streams() -> dict[str, Any]:
    """Put routers in `sys`, and give them by name. They stay, since an abandoned step may print at any time."""
    for name in _NAMES:
        if type(stream := getattr(sys, name)) is not _Router:
            setattr(sys, name, _Router(name, stream))
    return {"stdin": sys.stdin, "stdout": sys.stdout, "stderr": sys.stderr}


class _Router:
    """Stands for the step's stream inside a step, and for the original one elsewhere."""

    def __init__(self, name: str, original: TextIO) -> None:
        self._name = name
        self._original = original

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target(), name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._target())

    def __next__(self) -> str:
        return next(self._target())

    def __enter__(self) -> TextIO:
        return self._target()

    def __exit__(self, *error: object) -> None:
        self._target().close()

    def _target(self) -> TextIO:
        streams = current_streams.get()
        return self._original if streams is None or streams.ended else streams.get(self._name)


current_streams: ContextVar[StepStreams | None] = ContextVar("pipec_streams", default=None)
