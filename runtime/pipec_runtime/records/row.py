"""A step as the scheduler records it and reads it back on a resume."""

from typing import Any

from msgspec import Struct

from pipec_runtime.records.run import Error, Progress, SkipReason, StepStatus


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
    # The job number of each try, which names its log and folder.
    jobs: tuple[int, ...] = ()
    arguments: dict[str, Any] | None = None
    read: dict[str, Any] | None = None
    result: dict[str, Any] | None = None
    # State written by the step or inside it, and the part of that from a call's earlier tries.
    sets: dict[str, Any] | None = None
    earlier_sets: dict[str, Any] | None = None
    error: Error | None = None
    causes: tuple[str | int, ...] = ()
    traceback: str | None = None
    handled: bool = False
    deadline: float | None = None
    backing_off: bool = False
    # True while work that may not be repeated freely has started and has no known outcome.
    outcome_unknown: bool = False
    reused: bool = False
    # The digests of its code and files, for a later run to compare: a `reuse.key.Seen`.
    seen: dict[str, Any] | None = None
    # Set by `retry --from`, after which no earlier result may stand in.
    forced: bool = False
    has_scopes: bool = False
    stopped_by: str | None = None
    passes: int | None = None
    total: int | None = None
    replied_by: str | None = None
    note: str | None = None
    # Arguments and results that the store keeps apart for their size, as "arguments.NAME" to a digest.
    large: dict[str, str] | None = None

    def reopen(self) -> None:
        self.status, self.handled, self.backing_off, self.retries_used = "pending", False, False, 0
        self.ended = 0
        self.result = self.error = self.deadline = self.ended_at = self.note = None

    def progress(self) -> Progress:
        fate = self.id, self.status, self.reason, self.attempts, self.seconds, self.error
        return Progress(*fate, self.passes, self.total, self.handled, self.reused)

    @property
    def stays_stopped(self) -> bool:
        """`stop --step` holds until the run has ended, however often the run is picked up before that."""
        return self.status == "cancelled" and self.stopped_by is not None

    @property
    def seconds(self) -> float | None:
        return None if self.started_at is None or self.ended_at is None else round(self.ended_at - self.started_at, 6)
