"""What triggers keep: notices to the server, each trigger's queue and runs, and which files are switched off.

A *notice* tells the server that something happened. The server turns it into an *event* for each trigger that it
concerns, and an event stays queued until the transaction that records its run. Files go by their `Store.file_key`.
"""

from typing import Any, Literal

from msgspec import Struct

from pipec_runtime.store.database import Store

FiringStatus = Literal["started", "queued", "dropped", "refused", "no_receiver"]
_OF = "WHERE file = ? AND trigger = ?"


class Event(Struct, kw_only=True):
    """`cause` is as `started_by` tells it. `chain` counts the triggered runs that led to it, one after another.

    Unless `within` is None, `data` may lead only to paths in those folders.
    """

    data: Any = None
    time: float
    cause: str
    chain: int = 0
    within: list[str] | None = None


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


class Queue(Struct, frozen=True):
    file: str
    trigger: str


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


def enqueue(store: Store, queue: Queue, event: Event) -> int:
    return store.insert("INSERT INTO events VALUES (NULL, ?, ?, ?)", queue.file, queue.trigger, store.encode(event))


def busy_queues(store: Store) -> list[Queue]:
    return [Queue(*columns) for columns in store.query("SELECT DISTINCT file, trigger FROM events")]


def length_of(store: Store, queue: Queue) -> int:
    return len(store.query(f"SELECT 1 FROM events {_OF}", queue.file, queue.trigger))


def oldest(store: Store, queue: Queue) -> tuple[int, Event] | None:
    found = store.query(f"SELECT number, event FROM events {_OF} ORDER BY number LIMIT 1", queue.file, queue.trigger)
    return (found[0][0], store.decode(found[0][1], Event)) if found else None


def dequeue(store: Store, number: int) -> None:
    store.write("DELETE FROM events WHERE number = ?", number)


def empty(store: Store, queue: Queue) -> int:
    """Gives how many events it held."""
    return store.write(f"DELETE FROM events {_OF}", queue.file, queue.trigger).rowcount


def note_run(store: Store, queue: Queue, run_id: str, chain: int) -> None:
    statement = "INSERT INTO triggered_runs SELECT number, ?, ?, ? FROM runs WHERE id = ?"
    store.write(statement, queue.file, queue.trigger, chain, run_id)


def unfinished_runs(store: Store, queue: Queue) -> list[str]:
    statement = f"SELECT id FROM runs WHERE ended_at IS NULL AND number IN (SELECT run FROM triggered_runs {_OF})"
    return [run_id for (run_id,) in store.query(statement, queue.file, queue.trigger)]


def chain_of(store: Store, run_id: str | None) -> int:
    """How many triggered runs led to this one, itself included."""
    found = store.query("SELECT chain FROM triggered_runs JOIN runs ON number = run WHERE id = ?", run_id)
    return found[0][0] if found else 0


def is_on(store: Store, file: str) -> bool:
    return not store.query("SELECT 1 FROM switched_off WHERE file = ?", file)


def switch(store: Store, file: str, on: bool) -> None:
    statement = "DELETE FROM switched_off WHERE file = ?" if on else "INSERT OR IGNORE INTO switched_off VALUES (?)"
    store.write(statement, file)
