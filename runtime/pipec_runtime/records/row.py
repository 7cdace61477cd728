"""A step as the scheduler records it and reads it back on a resume."""

from typing import Any

from msgspec import Struct, field

from pipec_runtime.jobs.job import Submission
from pipec_runtime.jobs.needs import Needs, Usage
from pipec_runtime.records.run import Error, Progress, SkipReason, StepStatus


class Try(Struct, omit_defaults=True, gc=False):
    """One try of a stage. `number` is its job's, which names its log and folder. Release 0.1.0 recorded no times."""

    number: int
    attempt: int
    started_at: float | None = None
    ended_at: float | None = None
    error: Error | None = None
    # The number of its folder, if it made `temp` files again in that of an earlier try.
    folder: int | None = None
    # None is one core and nothing else.
    needs: Needs | None = None
    usage: Usage | None = None
    job: Submission | None = None


class Remake(Struct, omit_defaults=True, gc=False):
    """What a completed step was before it was reopened to make `temp` files again. A loop or call has no `folder`."""

    began: int
    ended: int
    folder: int | None = None
    result: dict[str, Any] | None = None
    made: dict[str, str] | None = None


class Row(Struct, omit_defaults=True, gc=False):
    """Part of the store's format: a field may be added, but never renamed.

    `began` and `ended` are stamps from one counter for the whole run. A row still holds when it began after all that
    it depends on had ended, so redoing a step outdates everything downstream, even across a crash.
    """

    id: str
    node: str
    position: int
    status: StepStatus
    reason: SkipReason | None = None
    port: str | None = None
    began: int = 0
    ended: int = 0
    started_at: float | None = None
    ended_at: float | None = None
    attempts: int = 0
    retries_used: int = 0
    # Earlier tries are in a table of their own, so that a step which needs only one is a single write.
    last_try: Try | None = None
    arguments: dict[str, Any] | None = None
    read: dict[str, Any] | None = None
    # The shared state that the step has read, by key. In a pass of a `while`, also what the loop's condition read.
    shared_read: dict[str, Any] | None = None
    condition_read: dict[str, Any] | None = None
    result: dict[str, Any] | None = None
    # State written by the step or inside it, and the part of that from a call's earlier tries.
    sets: dict[str, Any] | None = None
    earlier_sets: dict[str, Any] | None = None
    error: Error | None = None
    causes: tuple[str | int, ...] = ()
    traceback: str | None = None
    handled: bool = False
    deadline: float | None = None
    # When the next try is due, from a failed try until the next one begins.
    retry_at: float | None = None
    # True while work that may not be repeated freely has started and has no known outcome.
    outcome_unknown: bool = False
    reused: bool = False
    # The digests of its code and files, for a later run to compare: as `cache` gives them.
    digests: dict[str, Any] | None = field(default=None, name="seen")
    # The `temp` folders of other steps that its own files lead to.
    refers: list[int] = []
    remake: Remake | None = None
    # Set by `retry --from`, after which no earlier result may stand in.
    forced: bool = False
    has_scopes: bool = False
    stopped_by: str | None = None
    # In a pass that is named by a key, the number of that pass.
    item: int | None = None
    passes: int | None = None
    total: int | None = None
    replied_by: str | None = None
    note: str | None = None
    # Arguments and results that the store keeps apart for their size, as "arguments.NAME" to a digest.
    large: dict[str, str] | None = None

    def reopen(self) -> None:
        self.status, self.handled, self.retries_used, self.ended = "pending", False, 0, 0
        self.result = self.error = self.deadline = self.retry_at = self.ended_at = self.note = None

    def renewed(self) -> "Row":
        """A row with only this one's place and tries."""
        row = Row(self.id, self.node, self.position, "pending", item=self.item, condition_read=self.condition_read)
        row.attempts, row.last_try, row.forced = self.attempts, self.last_try, self.forced
        return row

    @property
    def folder_number(self) -> int:
        """That of the last try's folder, or 0."""
        return self.last_try.folder or self.last_try.number if self.last_try else 0

    def progress(self) -> Progress:
        fields = self.id, self.status, self.reason, self.attempts, self.seconds, self.error
        job, note = self.last_try.job if self.last_try else None, None if self.ended else self.note
        return Progress(*fields, self.passes, self.total, self.handled, self.reused, job, note)

    @property
    def live_job(self) -> Submission | None:
        """The batch job of a try whose end has not been seen, which a resume attaches to."""
        last = self.last_try
        is_open = last is not None and last.ended_at is None and last.number == self.began and self.status == "running"
        return last.job if last and is_open else None

    @property
    def stays_stopped(self) -> bool:
        """`stop --step` holds until the run has ended, however often the run is picked up before that."""
        return self.status == "cancelled" and self.stopped_by is not None

    @property
    def seconds(self) -> float | None:
        return None if self.started_at is None or self.ended_at is None else round(self.ended_at - self.started_at, 6)
