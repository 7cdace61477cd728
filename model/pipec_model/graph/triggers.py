"""An `on` declaration as data, and what its expressions can read. Expressions are CEL text."""

from typing import Literal, get_args

from msgspec import Struct

from pipec_model.values.types import ERROR, FILE, JSON, TEXT, Field, Nullable, Record, Type

RunEventKind = Literal["failed", "completed", "waiting", "interrupted", "missed"]
TriggerKind = Literal["schedule", "message", "change", "webhook", "file", RunEventKind]
Overlap = Literal["queue", "drop", "parallel", "restart"]

RUN_EVENTS: tuple[RunEventKind, ...] = get_args(RunEventKind)
DEFAULT_SETTLE_SECONDS = 5.0


class Trigger(Struct, kw_only=True):
    """`subject` is the schedule, the file pattern, or the name of the message, variable, webhook or watched pipeline.

    `subject_file` holds a watched pipeline that is imported, and is relative to the folder of the trigger's own file.
    `name` is unique in the file, and stays the same when the trigger moves or its arguments change. `catchup` and
    `settle` are in seconds, and `secret` names an environment variable.
    """

    name: str = ""
    kind: TriggerKind
    subject: str
    subject_file: str | None = None
    zone: str | None = None
    catchup: float | None = None
    secret: str | None = None
    settle: float | None = None
    when: str | None = None
    key: str | None = None
    pipeline: str
    arguments: dict[str, str] = {}
    overlap: Overlap = "queue"
    line: int = 0
    doc: str = ""


def event_type(data: Type) -> Record:
    return Record("event", {"data": Field(data), "time": Field(TEXT, doc="When it happened, in ISO 8601.")})


def data_type(kind: TriggerKind) -> Type:
    """The type of `event.data`, for any kind but `change`, where it is the variable's."""
    if kind not in RUN_EVENTS:
        return FILE if kind == "file" else JSON
    return Record(
        "RunEvent",
        {
            "run_id": Field(Nullable(TEXT) if kind == "missed" else TEXT),
            "pipeline": Field(TEXT),
            "error": Field(ERROR if kind in ("failed", "missed") else Nullable(ERROR)),
            # Most pipelines wait only for answers, and should not have to provide for the null of a signal's wait.
            "question": Field(JSON if kind == "waiting" else Nullable(TEXT)),
        },
    )
