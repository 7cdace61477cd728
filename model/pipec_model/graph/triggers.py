"""An `on` declaration as data, and what its expressions can read. Expressions are CEL text."""

import re
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from pipec_grammar.errors import MAX_SECONDS
from pipec_model.values.types import ERROR, FILE, JSON, TEXT, Field, Nullable, Record, Type

RunEventKind = Literal["failed", "completed", "waiting", "interrupted", "missed"]
TriggerKind = Literal["schedule", "message", "change", "webhook", "file", RunEventKind]
Overlap = Literal["queue", "drop", "parallel", "restart"]
_Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]

RUN_EVENTS: tuple[RunEventKind, ...] = get_args(RunEventKind)
DEFAULT_SETTLE_SECONDS = 5.0


class Trigger(Struct, kw_only=True, forbid_unknown_fields=True):
    """An event that starts a pipeline while its file is served."""

    name: str = ""  #: Unique in the file. It stays the same when the trigger moves or its arguments change.
    kind: TriggerKind  #: The kind of event.
    subject: str  #: The schedule, the file pattern, or the name of the message, variable, webhook or watched pipeline.
    subject_file: str | None = None  #: The file of a watched pipeline that is imported, from the trigger's own folder.
    zone: str | None = None  #: A schedule's time zone.
    catchup: _Seconds | None = None  #: For how many seconds a missed tick is still run.
    secret: str | None = None  #: The environment variable that holds a webhook's secret.
    settle: _Seconds | None = None  #: For how many seconds a file must stay the same.
    when: str | None = None  #: An expression. An event is ignored unless it holds.
    key: str | None = None  #: An expression. An event is ignored if an earlier one had its value.
    pipeline: str  #: The pipeline to run. In a graph it is the graph's own.
    arguments: dict[str, str] = {}  #: An expression over `event` for each input.
    overlap: Overlap = "queue"  #: What happens to an event while an earlier run is under way.
    line: int = 0  #: Where it is declared.
    doc: str = ""  #: Documentation.


def trigger_name(event: str, when: str | None, pipeline: str) -> str:
    """`when` is part of it, since often nothing else tells two triggers apart. Those still alike get a number."""
    condition = "" if when is None else f" when {' '.join(when.split())}"
    return f"on {event}{condition} run {pipeline}"


def event_and_pipeline(name: str) -> str:
    """What a trigger's name has in common with the one that it had before its `when` was edited."""
    found = re.fullmatch(r'(on \w+ (?:".*?"|\S+)(?: zone "\S+")?)(?: when .*)?( run \S+)(?: \(\d+\))?', name)
    return found[1] + found[2] if found else name


def event_type(data: Type) -> Record:
    return Record("event", {"data": Field(data), "time": Field(TEXT, doc="When it happened, in ISO 8601.")})


def data_type(kind: str) -> Type:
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
