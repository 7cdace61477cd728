"""What other processes leave for a run: replies to its waits, and requests to stop."""

from typing import Any

from msgspec import Struct

from pipec_runtime.scheduler.messages import CloseWait, OpenWait, Replied, Stop
from pipec_runtime.store.database import Store


class Reply(Struct, omit_defaults=True):
    by: str
    value: Any = None
    declined: bool = False


class Wait(Struct):
    """`text` is the question, or the signal's name."""

    number: int
    run_id: str
    pipeline: str
    step: str
    kind: str
    text: str
    key: str | None
    since: float
    deadline: float | None
    choices: list[Any] | None


def open_wait(store: Store, run: int, wait: OpenWait, now: float) -> None:
    with store.transaction():
        store.write("DELETE FROM waits WHERE run = ? AND step = ? AND began != ?", run, wait.step, wait.began)
        columns = run, wait.step, wait.began, wait.kind, wait.text, wait.key, store.encode(wait.choices), now
        statement = "INSERT OR IGNORE INTO waits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"
        added = store.write(statement, *columns, wait.deadline)
        if added.rowcount and wait.kind == "signal":
            oldest = "SELECT number, reply FROM kept_signals WHERE name = ? AND key IS ? ORDER BY number LIMIT 1"
            for number, reply in store.query(oldest, wait.text, wait.key):
                store.write("DELETE FROM kept_signals WHERE number = ?", number)
                store.write("UPDATE waits SET reply = ? WHERE number = ?", reply, added.lastrowid)


def close_wait(store: Store, run: int, wait: CloseWait) -> None:
    statement = "DELETE FROM waits WHERE run = ? AND step = ? AND (reply IS NULL OR NOT ?)"
    store.write(statement, run, wait.step, wait.keep_reply)


def close_all(store: Store, run: int) -> None:
    """Drop a finished run's stop requests and open waits."""
    with store.transaction():
        store.write("DELETE FROM waits WHERE run = ? AND reply IS NULL", run)
        store.write("DELETE FROM stops WHERE run = ?", run)


def open_waits(store: Store, now: float, run: int | None = None, step: str | None = None) -> list[Wait]:
    """Those that can still take a reply, the longest waiting first."""
    if run is None:
        return _open(store, now, "")
    if step is None:
        return _open(store, now, "AND run = ?", run)
    return _open(store, now, "AND run = ? AND step = ?", run, step)


def waits_that_are_over(store: Store, now: float) -> list[tuple[int, str, str, bool]]:
    """Each one's number, its run's id and status, and whether it has a reply or just ran out."""
    return store.query(
        "SELECT waits.number, runs.id, status, reply IS NOT NULL FROM waits JOIN runs ON runs.number = run"
        " WHERE (reply IS NOT NULL OR deadline <= ?) AND ended_at IS NULL",
        now,
    )


def longest_waiter(store: Store, now: float, name: str, key: str | None) -> Wait | None:
    return next(iter(_open(store, now, "AND kind = 'signal' AND text = ? AND key IS ?", name, key, most=1)), None)


def give_reply(store: Store, wait: Wait, reply: Reply) -> None:
    store.write("UPDATE waits SET reply = ? WHERE number = ?", store.encode(reply), wait.number)


def keep_signal(store: Store, name: str, key: str | None, reply: Reply) -> None:
    store.write("INSERT INTO kept_signals VALUES (NULL, ?, ?, ?)", name, key, store.encode(reply))


def replies_for(store: Store, run: int) -> list[Replied]:
    """They stay until their waits are closed, which is in the commit that holds their steps' results."""
    found = store.query("SELECT step, began, reply FROM waits WHERE run = ? AND reply IS NOT NULL", run)
    replies = [(step, began, store.decode(reply, Reply)) for step, began, reply in found]
    return [Replied(step, began, reply.value, reply.declined, reply.by) for step, began, reply in replies]


def request_stop(store: Store, run: int, stop: Stop) -> None:
    store.write("INSERT INTO stops VALUES (?, ?, ?)", run, stop.step, stop.by)


def take_stops(store: Store, run: int) -> list[Stop]:
    if not store.query("SELECT 1 FROM stops WHERE run = ?", run):
        return []
    with store.transaction():
        found = store.query("SELECT by, step FROM stops WHERE run = ? ORDER BY rowid", run)
        store.write("DELETE FROM stops WHERE run = ?", run)
    return [Stop(by, step) for by, step in found]


def _open(store: Store, now: float, clause: str, *parameters: Any, most: int = -1) -> list[Wait]:
    found = store.query(
        "SELECT waits.number, runs.id, pipeline, step, kind, text, key, since, deadline, choices"
        " FROM waits JOIN runs ON runs.number = run"
        f" WHERE reply IS NULL AND (deadline IS NULL OR deadline > ?) {clause} ORDER BY waits.number LIMIT ?",
        now,
        *parameters,
        most,
    )
    return [Wait(*(*columns, store.decode(choices, Any))) for *columns, choices in found]
