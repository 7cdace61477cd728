"""The history of each trigger: one entry for each event, with what came of it."""

import time
from typing import Literal

from msgspec import Struct

from pipec_runtime.records.run import RunStatus
from pipec_runtime.store.database import Store
from pipec_runtime.store.triggers import NUMBER, TriggerId, number_of

FiringStatus = Literal["started", "queued", "ignored", "dropped", "refused", "missed", "no_receiver"]

MAX_HISTORY = 1000
# Counted apart, so that a stream of events that `when` turns away does not push the others out.
MAX_IGNORED_HISTORY = 100


class StoredFiring(Struct):
    """`time` is the event's, and `at` that of the last change. `outcome` is how the run ended, if it has."""

    number: int
    time: float
    at: float
    cause: str
    status: FiringStatus
    reason: str | None
    run_id: str | None
    outcome: RunStatus | None


def add(
    store: Store,
    trigger: TriggerId,
    happened: float,
    cause: str,
    status: FiringStatus,
    *,
    reason: str | None = None,
    run_id: str | None = None,
    event: int | None = None,
) -> None:
    """`event` is its number in the queue."""
    number = number_of(store, trigger)
    statement = "INSERT INTO firings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"
    store.write(statement, number, happened, time.time(), cause, status, reason, event, run_id)
    if status != "queued":
        _count(store, number, status)


def settle(store: Store, event: int, status: FiringStatus, reason: str | None, run_id: str | None) -> None:
    """Say what came of an event that has left its queue."""
    for (number,) in store.query("SELECT trigger FROM firings WHERE event = ?", event):
        _count(store, number, status)
    statement = "UPDATE firings SET (at, status, reason, run_id, event) = (?, ?, ?, ?, NULL) WHERE event = ?"
    store.write(statement, time.time(), status, reason, run_id, event)


def note_outcome(store: Store, run_id: str, status: RunStatus) -> None:
    store.write("UPDATE firings SET outcome = ? WHERE run_id = ?", status, run_id)


def latest(store: Store, trigger: TriggerId, most: int, before: int | None = None) -> list[StoredFiring]:
    found = store.query(
        f"SELECT {', '.join(StoredFiring.__struct_fields__)} FROM firings"
        f" WHERE trigger = {NUMBER} AND number < ? ORDER BY number DESC LIMIT ?",
        *(trigger.file, trigger.name, 2**63 - 1 if before is None else before, most),
    )
    return [StoredFiring(*columns) for columns in found]


def totals(store: Store, trigger: TriggerId) -> dict[FiringStatus, int]:
    """How many events have ever come to each status but `queued`."""
    statement = f"SELECT status, total FROM firing_totals WHERE trigger = {NUMBER}"
    return dict(store.query(statement, trigger.file, trigger.name))


def trim(store: Store, trigger: TriggerId) -> None:
    """Drop the oldest entries, but none whose event is still queued."""
    for is_ignored, most in (False, MAX_HISTORY), (True, MAX_IGNORED_HISTORY):
        store.write(
            f"DELETE FROM firings WHERE number IN (SELECT number FROM firings WHERE trigger = {NUMBER}"
            " AND event IS NULL AND (status = 'ignored') = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
            *(trigger.file, trigger.name, is_ignored, most),
        )


def _count(store: Store, trigger: int, status: FiringStatus) -> None:
    statement = "INSERT INTO firing_totals VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET total = total + 1"
    store.write(statement, trigger, status)
