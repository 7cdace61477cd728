"""What is recorded of a run, as its readers see it. Times are ISO 8601 text in the local zone."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from pipec_runtime.jobs.job import Submission
from pipec_runtime.jobs.needs import Needs

RunStatus = Literal["running", "waiting", "completed", "failed", "cancelled", "interrupted"]
# No row is stored as `interrupted`: that is how a running step shows once its run has lost its process.
StepStatus = Literal["pending", "running", "waiting", "completed", "failed", "cancelled", "skipped", "interrupted"]
SkipReason = Literal["branch_not_taken", "upstream_failed", "loop_body_not_entered", "run_stopped", "not_selected"]


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


class Error(Struct):
    """Why a step or run failed. `step` is the innermost step."""

    code: str
    message: str
    step: str
    attempts: int


class Step(Struct, gc=False):
    """One step of a run: `Load`, `Each[2]/Charge` in a loop, `Outer/Inner` in a call."""

    id: str
    node: str
    status: StepStatus
    reason: SkipReason | None = None
    port: str | None = None
    attempts: int = 0
    reused: bool = False


class Run(Struct):
    """A run and its steps. `outputs` is None unless it completed, and `error` is None unless it failed."""

    run_id: str
    pipeline: str
    status: RunStatus
    outputs: dict[str, Any] | None
    error: Error | None
    steps: list[Step]


class Awaited(Struct):
    """What a step waits for. `text` is the question or the signal's name, and `deadline` is when the wait ends."""

    kind: str
    text: str | None
    key: str | None
    deadline: str | None


class TryDetails(Struct, gc=False):
    """One try of a step that has a job. `log` is a path, if it printed anything."""

    attempt: int
    number: int
    started_at: str | None
    ended_at: str | None
    error: Error | None
    log: str | None


class StepDetails(Step, kw_only=True, gc=False):
    """`arguments` holds the step's inputs, and `read` the other values that it or its cases read.

    `passes` counts a loop's finished passes, and `note` says what else a person should know. `log` and `folder` are
    paths, if the step made them. `needs`, `peak_memory` in bytes, `cpu_seconds` and the batch `job` are its last try's.
    """

    started_at: str | None
    ended_at: str | None
    seconds: float | None
    arguments: dict[str, Any] | None
    read: dict[str, Any] | None
    result: dict[str, Any] | None
    error: Error | None
    handled: bool
    traceback: str | None
    passes: int | None
    note: str | None
    log: str | None
    folder: str | None
    waits_for: Awaited | None
    replied_by: str | None
    stopped_by: str | None
    tries: list[TryDetails] = []
    needs: Needs | None = None
    peak_memory: int | None = None
    cpu_seconds: float | None = None
    job: Submission | None = None


class Installed(Struct):
    """An environment, by what its task wrote, with the version of each package."""

    kind: str
    source: str
    packages: dict[str, str]


class RunSummary(Struct, kw_only=True):
    """A run as `pipec runs list` shows it, without its steps or outputs."""

    run_id: str
    pipeline: str
    status: RunStatus
    file: str | None
    started_at: str
    ended_at: str | None
    seconds: float | None
    started_by: str
    stopped_by: str | None
    attempts: int
    kept: bool


class RunDetails(RunSummary, kw_only=True):
    inputs: dict[str, Any]
    state: dict[str, Any]
    outputs: dict[str, Any] | None
    error: Error | None
    environments: list[Installed] = []
    # This stays last, since a long run's JSON is written with its steps in batches.
    steps: list[StepDetails]


class Progress(Struct, gc=False):
    """A change of one step, told as soon as it is recorded. `total` is a loop's number of passes, if known.

    A step that is `waiting` with an `error` is backing off before its next try. The `note` of a step that has not
    ended says which count it waits for, or what it needs and was not given.
    """

    id: str
    status: StepStatus
    reason: SkipReason | None
    attempts: int
    seconds: float | None
    error: Error | None
    passes: int | None
    total: int | None
    handled: bool = False
    reused: bool = False
    job: Submission | None = None
    note: str | None = None
