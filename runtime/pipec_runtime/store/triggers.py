"""What is remembered of each trigger: that it is served, its switch, and the ticks, keys and files that it has had."""

import os
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from pipec_model.graph.triggers import event_and_pipeline
from pipec_runtime.store.database import Store

KEY_SECONDS = 30 * 24 * 3600
# The number of the trigger whose file and name are the statement's next two parameters.
NUMBER = "(SELECT number FROM triggers WHERE file = ? AND name = ?)"
IS_ON = "is_on AND file NOT IN (SELECT file FROM switched_off)"


class TriggerId(Struct, frozen=True):
    """`file` is a `Store.file_key`."""

    file: str
    name: str


class Registration(Struct):
    """What other processes need to know of a served trigger. `subject_file` holds the pipeline that it watches."""

    kind: str
    subject: str
    subject_file: str | None
    secrets: tuple[str, ...]


def number_of(store: Store, trigger: TriggerId) -> int:
    """Gives the trigger a number if it has none."""
    store.write("INSERT OR IGNORE INTO triggers (file, name) VALUES (?, ?)", trigger.file, trigger.name)
    number: int = store.query(f"SELECT {NUMBER}", trigger.file, trigger.name)[0][0]
    return number


def former_names(store: Store, file: str, names: Sequence[str]) -> dict[str, str]:
    """Of the file's triggers `names`, those whose `when` was edited, each with the name that the store still has."""
    statement = "SELECT name FROM triggers WHERE file = ? ORDER BY served_since IS NULL, number"
    stored = [name for (name,) in store.query(statement, file)]
    gone, former = [name for name in stored if name not in names], {}
    for name in names:
        alike = (each for each in gone if event_and_pipeline(each) == event_and_pipeline(name))
        if name not in stored and (old := next(alike, None)):
            former[name] = old
            gone.remove(old)
    return former


def follow_edits(store: Store, file: str, names: Sequence[str]) -> None:
    """Store each trigger under its present name. Only the server may, since it holds on to the names."""
    with store.transaction():
        for name, old in former_names(store, file, names).items():
            for table, column in ("triggers", "name"), ("events", "trigger"), ("triggered_runs", "trigger"):
                store.write(f"UPDATE {table} SET {column} = ? WHERE file = ? AND {column} = ?", name, file, old)


def register(store: Store, file: str, served: Mapping[str, Registration], now: float) -> None:
    """These, by name, are now the file's triggers. The ticks and run events of a new one count from `now`."""
    with store.transaction():
        for number, name in store.query("SELECT number, name FROM triggers WHERE file = ?", file):
            if name not in served:
                store.write("UPDATE triggers SET served_since = NULL, last_tick = NULL WHERE number = ?", number)
                store.write("DELETE FROM run_events WHERE trigger = ?", number)
        for name, each in served.items():
            store.write(
                "UPDATE triggers SET served_since = ifnull(served_since, ?1), last_tick = ifnull(last_tick, ?1),"
                " kind = ?2, subject = ?3, subject_file = ?4, secrets = ?5 WHERE number = ?6",
                *(now, each.kind, each.subject, each.subject_file, " ".join(each.secrets)),
                number_of(store, TriggerId(file, name)),
            )


def secrets_of_receivers(store: Store, message: str | None, file: str | None) -> set[str]:
    """Those of the served triggers that take that message, or that are in that file."""
    clause = "served_since IS NOT NULL AND ((kind = 'message' AND subject = ?) OR file = ?)"
    found = store.query(f"SELECT secrets FROM triggers WHERE {clause}", message, file)
    return {name for (names,) in found for name in names.split()}


def file_is_on(store: Store, file: str) -> bool:
    return not store.query("SELECT 1 FROM switched_off WHERE file = ?", file)


def is_on(store: Store, trigger: TriggerId) -> bool:
    is_off = store.query("SELECT 1 FROM triggers WHERE file = ? AND name = ? AND NOT is_on", trigger.file, trigger.name)
    return not is_off and file_is_on(store, trigger.file)


def switch_file(store: Store, file: str, on: bool, now: float) -> None:
    """Switching on undoes the switches of single triggers too."""
    with store.transaction():
        if on:
            _skip_ticks(store, now, "file = ?", file)
            store.write("UPDATE triggers SET is_on = 1 WHERE file = ?", file)
            store.write("DELETE FROM switched_off WHERE file = ?", file)
        else:
            store.write("INSERT OR IGNORE INTO switched_off VALUES (?)", file)


def switch_one(store: Store, trigger: TriggerId, on: bool, others: Iterable[str], now: float) -> None:
    """`others` names the file's other triggers, which stay as they are."""
    with store.transaction():
        number = number_of(store, trigger)
        if on:
            _skip_ticks(store, now, "number = ?", number)
            if store.write("DELETE FROM switched_off WHERE file = ?", trigger.file).rowcount:
                for name in others:
                    switch_one(store, TriggerId(trigger.file, name), False, (), now)
        store.write("UPDATE triggers SET is_on = ? WHERE number = ?", on, number)


def _skip_ticks(store: Store, now: float, clause: str, parameter: object) -> None:
    """The ticks that came while a trigger was off are not wanted, even if no server ran to pass them over."""
    statement = f"UPDATE triggers SET last_tick = max(last_tick, ?) WHERE {clause} AND NOT ({IS_ON})"
    store.write(statement, now, parameter)


def last_tick(store: Store, trigger: TriggerId) -> float:
    """The time up to which a served schedule's ticks are dealt with."""
    found = store.query("SELECT last_tick FROM triggers WHERE file = ? AND name = ?", trigger.file, trigger.name)
    return float(found[0][0])


def set_last_tick(store: Store, trigger: TriggerId, time: float) -> None:
    store.write("UPDATE triggers SET last_tick = ? WHERE file = ? AND name = ?", time, trigger.file, trigger.name)


def is_completed(store: Store, trigger: TriggerId, tick: float) -> bool:
    statement = f"SELECT 1 FROM completed_ticks WHERE trigger = {NUMBER} AND time = ?"
    return bool(store.query(statement, trigger.file, trigger.name, tick))


def note_end_of_tick(store: Store, run: int, completed: bool) -> None:
    """If that run is a tick's, remember whether it completed."""
    tick = (
        "SELECT triggers.number, tick FROM triggered_runs JOIN triggers"
        " ON triggers.file = triggered_runs.file AND name = trigger WHERE run = ? AND tick IS NOT NULL"
    )
    for found in store.query(tick, run):
        if completed:
            store.write("INSERT OR IGNORE INTO completed_ticks VALUES (?, ?)", *found)
        else:
            store.write("DELETE FROM completed_ticks WHERE trigger = ? AND time = ?", *found)


def has_had_key(store: Store, trigger: TriggerId, key: str, now: float) -> bool:
    statement = f"SELECT 1 FROM event_keys WHERE trigger = {NUMBER} AND key = ? AND at > ?"
    return bool(store.query(statement, trigger.file, trigger.name, key, now - KEY_SECONDS))


def remember_key(store: Store, trigger: TriggerId, key: str, now: float) -> None:
    store.write("INSERT OR REPLACE INTO event_keys VALUES (?, ?, ?)", number_of(store, trigger), key, now)


def forget_key(store: Store, trigger: TriggerId, key: str) -> None:
    store.write(f"DELETE FROM event_keys WHERE trigger = {NUMBER} AND key = ?", trigger.file, trigger.name, key)


def forget_old_keys(store: Store, now: float) -> None:
    store.write("DELETE FROM event_keys WHERE at <= ?", now - KEY_SECONDS)


def taken_files(store: Store, trigger: TriggerId) -> set[tuple[str, str]]:
    """The path and stamp of each file that has fired the trigger."""
    found = store.scan(f"SELECT path, stamp FROM taken_files WHERE trigger = {NUMBER}", trigger.file, trigger.name)
    return {(os.fsdecode(path), stamp) for path, stamp in found}


def stamp_of_taken(store: Store, trigger: TriggerId, path: str, digest: str) -> str | None:
    """None unless that path has fired the trigger with that content."""
    statement = f"SELECT stamp FROM taken_files WHERE trigger = {NUMBER} AND path = ? AND digest = ?"
    found = store.query(statement, trigger.file, trigger.name, os.fsencode(path), digest)
    return found[0][0] if found else None


def take_file(store: Store, trigger: TriggerId, path: str, digest: str, stamp: str) -> None:
    columns = number_of(store, trigger), os.fsencode(path), digest, stamp
    store.write("INSERT OR REPLACE INTO taken_files VALUES (?, ?, ?, ?)", *columns)


def forget_file(store: Store, trigger: TriggerId, path: str, digest: str) -> None:
    statement = f"DELETE FROM taken_files WHERE trigger = {NUMBER} AND path = ? AND digest = ?"
    store.write(statement, trigger.file, trigger.name, os.fsencode(path), digest)
