"""An `on` declaration as data, and what its arguments can read. Expressions are CEL text."""

from typing import Literal

from msgspec import Struct

from pipec_model.values.types import TEXT, Field, Record, Type

TriggerKind = Literal["schedule", "message", "change"]
Overlap = Literal["queue", "drop", "parallel", "restart"]


class Trigger(Struct, kw_only=True):
    """`subject` is the schedule, or the name of the message or variable.

    `name` is unique in the file, and stays the same when the trigger moves or its arguments change.
    """

    name: str
    kind: TriggerKind
    subject: str
    pipeline: str
    arguments: dict[str, str]
    overlap: Overlap
    line: int
    doc: str


def event_type(data: Type) -> Record:
    return Record("event", {"data": Field(data), "time": Field(TEXT, doc="When it happened, in ISO 8601.")})
