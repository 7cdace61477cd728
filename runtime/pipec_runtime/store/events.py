"""Notices to the server, and each trigger's queue and runs.

A *notice* tells the server that something happened. The server turns it into an *event* for each trigger that it
concerns, and an event stays queued until the transaction that records its run. Files go by their `Store.file_key`.
"""

from typing import Any, Literal

from msgspec import Struct

from pipec_runtime.store import firings as history
from pipec_runtime.store.database import Store
from pipec_runtime.store.firings import FiringStatus
from pipec_runtime.store.triggers import TriggerId

_OF = "WHERE file = ? AND trigger = ?"


class Event(Struct, kw_only=True, omit_defaults=True):
    """`cause` is as `started_by` tells it. `chain` counts the triggered runs that led to it, one after another.

    Unless `within` is None, `data` may lead only to paths in those folders. A tick that came due while no server
    could take it is `caught_up`. `key` is the digest of the trigger's `key`, and `digest` that of a watched file.
    """

    data: Any = None
    time: float
    cause: str
    chain: int = 0
    within: list[str] | None = None
    is_tick: bool = False
    caught_up: bool = False
    key: str | None = None
    digest: str | None = None


class Notice(Struct):
    """`subject` names the message, the variable or the pipeline. `line` chooses among the triggers to fire."""

    kind: Literal["message", "change", "fire"]
    subject: str
    event: Event
    file: str | None = None
    line: int | None = None


class Firing(Struct):
    """What an event came to for one trigger. `reason` says why no run will come of it."""

    status: FiringStatus
    file: str | None = None
    trigger: str | None = None
    pipeline: str | None = None
    run_id: str | None = None
    reason: str | None = None


class TriggeredRun(Struct):
    id: str
    tick: float | None
    caught_up: bool


def post(store: Store, notice: Notice) -> int:
    statement = "INSERT INTO notices (posted_at, notice) VALUES (?, ?)"
    return store.insert(statement, notice.event.time, store.encode(notice))


def unread(store: Store, most: int) -> list[int]:
    found = store.query("SELECT number FROM notices WHERE firings IS NULL ORDER BY number LIMIT ?", most)
    return [number for (number,) in found]


def read(store: Store, number: int) -> Notice | None:
    """None if its sender has taken it back."""
    found = store.query("SELECT notice FROM notices WHERE number = ?", number)
    return store.decode(found[0][0], Notice) if found else None


def answer(store: Store, number: int, firings: list[Firing], *, final: bool) -> None:
    store.write("UPDATE notices SET firings = ?, final = ? WHERE number = ?", store.encode(firings), final, number)


def is_answered(store: Store, number: int) -> bool:
    return bool(store.query("SELECT 1 FROM notices WHERE number = ? AND final", number))


def take_back(store: Store, number: int) -> list[Firing] | None:
    """Remove a notice, and give its answer so far: None if the server has not read it."""
    with store.transaction():
        found = store.query("SELECT firings FROM notices WHERE number = ? AND firings IS NOT NULL", number)
        store.write("DELETE FROM notices WHERE number = ?", number)
    return store.decode(found[0][0], list[Firing]) if found else None


def forget_answers(store: Store, before: float) -> None:
    store.write("DELETE FROM notices WHERE firings IS NOT NULL AND posted_at < ?", before)


def enqueue(store: Store, trigger: TriggerId, event: Event) -> int:
    number = store.insert("INSERT INTO events VALUES (NULL, ?, ?, ?)", trigger.file, trigger.name, store.encode(event))
    history.add(store, trigger, event.time, event.cause, "queued", event=number)
    return number


def busy_queues(store: Store) -> list[TriggerId]:
    return [TriggerId(*columns) for columns in store.query("SELECT DISTINCT file, trigger FROM events")]


def length_of(store: Store, trigger: TriggerId) -> int:
    return sum(count for (count,) in store.query(f"SELECT count(*) FROM events {_OF}", trigger.file, trigger.name))


def oldest(store: Store, trigger: TriggerId) -> tuple[int, Event] | None:
    found = store.query(f"SELECT number, event FROM events {_OF} ORDER BY number LIMIT 1", trigger.file, trigger.name)
    return (found[0][0], store.decode(found[0][1], Event)) if found else None


def queued(store: Store, trigger: TriggerId) -> list[tuple[int, Event]]:
    found = store.query(f"SELECT number, event FROM events {_OF} ORDER BY number", trigger.file, trigger.name)
    return [(number, store.decode(event, Event)) for number, event in found]


def dequeue(
    store: Store, number: int, status: FiringStatus, *, reason: str | None = None, run_id: str | None = None
) -> bool:
    """False if another process has cleared the event meanwhile."""
    history.settle(store, number, status, reason, run_id)
    return bool(store.write("DELETE FROM events WHERE number = ?", number).rowcount)


def empty(store: Store, trigger: TriggerId, reason: str) -> int:
    """Drop a queue's events, and give how many it held."""
    with store.transaction():
        found = store.query(f"SELECT number FROM events {_OF}", trigger.file, trigger.name)
        return sum(dequeue(store, number, "dropped", reason=reason) for (number,) in found)


def note_run(store: Store, trigger: TriggerId, run_id: str, event: Event) -> None:
    store.write(
        "INSERT INTO triggered_runs SELECT number, ?, ?, ?, ?, ? FROM runs WHERE id = ?",
        *(trigger.file, trigger.name, event.chain + 1, event.time if event.is_tick else None, event.caught_up, run_id),
    )


def unfinished_runs(store: Store, trigger: TriggerId) -> list[TriggeredRun]:
    # The cross join has SQLite begin with the unfinished runs, which are few.
    statement = (
        "SELECT id, tick, caught_up FROM runs CROSS JOIN triggered_runs ON run = number"
        " WHERE ended_at IS NULL AND triggered_runs.file = ? AND trigger = ?"
    )
    return [TriggeredRun(*columns) for columns in store.query(statement, trigger.file, trigger.name)]


def chain_of(store: Store, run_id: str | None) -> int:
    """How many triggered runs led to this one, itself included."""
    found = store.query("SELECT chain FROM triggered_runs JOIN runs ON number = run WHERE id = ?", run_id)
    return found[0][0] if found else 0
