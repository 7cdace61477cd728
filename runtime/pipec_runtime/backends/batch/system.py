"""What pipec asks of a batch system. A package offers one through the entry-point group `pipec.backends`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct

State = Literal["queued", "running", "ended", "failed", "out_of_memory", "out_of_time", "worker_lost"]


class BatchJob(Struct, frozen=True, kw_only=True):
    """What to submit: the bash file `script`, to run once with `environment`, and to append its output to `log`.

    `lock` is a descriptor of the script, open for reading. While a process holds it, a resume waits for that process.
    """

    name: str
    script: str
    lock: int
    log: str
    environment: Mapping[str, str]
    options: Sequence[str]
    cpus: int
    memory: int | None
    gpus: int
    time: float | None


class JobStatus(Struct, frozen=True):
    """`reason` is in the system's own words. A job that `ended` or `failed` did so by itself."""

    id: str
    name: str
    state: State
    reason: str = ""


class BatchSystem(Protocol):
    """One thread calls it. `ConnectionError` says that it did not answer, so that a submission may or may not stand.

    It may also have `check(options)`, which raises `ValueError` to refuse a run, and `explain(log_end)`, which gives
    the state and reason that its own lines in a job's log tell of, or None.
    """

    def submit(self, job: BatchJob) -> str:
        """Gives the job's id. `BlockingIOError` says that the user's queue is full, and any other error refuses."""

    def poll(self) -> Iterable[tuple[str, str, State, str]]:
        """The fields of a `JobStatus` for each of the user's jobs. Ended ones may be left out."""

    def cancel(self, ids: Sequence[str]) -> None: ...
