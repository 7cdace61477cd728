"""What Python steps share with their process, whatever their run, and so could spoil for the steps after them."""

import os
import posix
import sys
import threading
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

from pipec_runtime.jobs.context import current_job
from pipec_runtime.jobs.job import Job, Place, Succeeded
from pipec_runtime.stages.python.streams import StepStreams, current_streams, route_streams


class _Surroundings:
    """Puts back the environment and the streams in `sys` when no step is left that may rely on its change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._steps: dict[StepStreams, Place] = {}
        self._environment: dict[bytes, bytes] = {}
        self._routers: dict[str, Any] = {}

    def run(self, job: Job, work: Callable[[Job], Succeeded]) -> Succeeded:
        """Do a step's work, with `context()` and the standard streams its own."""
        pid, streams = os.getpid(), StepStreams(job)
        with self._lock:
            if not self._steps:
                # This is the dict behind `os.environ`, and is a hundred times quicker to copy and compare.
                self._environment, self._routers = posix.environ.copy(), route_streams()
            self._steps[streams] = job.task.place
        job_token, streams_token = current_job.set(job), current_streams.set(streams)
        try:
            return work(job)
        finally:
            if os.getpid() != pid:
                # A forked child must not go on as a second pipec.
                error = sys.exception()
                os._exit(error.code if isinstance(error, SystemExit) and type(error.code) is int else bool(error))
            current_job.reset(job_token)
            current_streams.reset(streams_token)
            self._leave(streams)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """A module is imported only once, so what it does to the environment has to last."""
        before = posix.environ.copy()
        try:
            yield
        finally:
            if (after := posix.environ.copy()) != before:
                with self._lock:
                    _carry_over(before, after, self._environment)

    def abandon(self, place: Place) -> None:
        """The run is over, so those of its steps that still work count no longer."""
        with self._lock:
            for streams in [streams for streams, its_place in self._steps.items() if its_place == place]:
                self._forget(streams)

    def _forget(self, streams: StepStreams) -> None:
        if self._steps.pop(streams, None) and not self._steps:
            vars(sys).update(self._routers)
            if posix.environ != self._environment:
                _carry_over(posix.environ, self._environment, os.environb)

    def _leave(self, streams: StepStreams) -> None:
        with self._lock:
            self._forget(streams)
            streams.close()
            for name, router in self._routers.items() if self._steps else ():
                # A wrapper that the step left around its log would fail the steps that are still printing.
                if (stream := getattr(sys, name)) is not router and getattr(stream, "closed", False):
                    setattr(sys, name, router)


def _carry_over(before: dict[bytes, bytes], after: dict[bytes, bytes], target: MutableMapping[bytes, bytes]) -> None:
    """Make in `target` the changes that lead from `before` to `after`."""
    for name, _ in before.items() ^ after.items():
        if name in after:
            target[name] = after[name]
        else:
            target.pop(name, None)


surroundings = _Surroundings()
