"""The stored values of persistent state variables, each known by its file and name. A server is told of changes."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import UNSET, json

from pipec_model.graph.nodes import Graph
from pipec_runtime.records.user import current_user, enclosing_run
from pipec_runtime.store import events
from pipec_runtime.store.database import Store
from pipec_runtime.store.ownership import is_served


def home_of(graph: Graph, folder: Path, key: str) -> tuple[Path, str]:
    """The file and name that a variable is stored under. A graph with no source goes by its own name."""
    module, _, name = key.rpartition(":")
    return folder / (module or graph.file or graph.name), name


def stored_variables(store: Store, file: Path) -> dict[str, Any]:
    found = store.query("SELECT name, value FROM variables WHERE file = ? ORDER BY name", store.file_key(file))
    return {name: store.decode(value, Any) for name, value in found}


def set_variable(store: Store, file: Path, name: str, value: Any, run_id: str | None = None) -> None:
    key = store.file_key(file)
    with store.transaction():
        _tell_of_change(store, key, name, value, run_id)
        store.write("INSERT OR REPLACE INTO variables VALUES (?, ?, ?, ?)", key, name, store.encode(value), run_id)


def stored_variable(store: Store, file: Path, name: str, initial: Any) -> tuple[Any, str | None]:
    """Its value, and the run that set it, if one did."""
    statement = "SELECT value, run_id FROM variables WHERE file = ? AND name = ?"
    for value, run_id in store.query(statement, store.file_key(file), name):
        return store.decode(value, Any), run_id
    return initial, None


def are_equal(first: Any, second: Any) -> bool:
    """As JSON, since in Python `true` equals 1."""
    return json.encode(first, order="sorted") == json.encode(second, order="sorted")


def reset_variable(store: Store, file: Path, name: str) -> None:
    key = store.file_key(file)
    with store.transaction():
        _tell_of_change(store, key, name, UNSET, None)
        store.write("DELETE FROM variables WHERE file = ? AND name = ?", key, name)


def watch_variables(store: Store, initial_values: Mapping[tuple[str, str], Any]) -> None:
    """From now on, tell of changes to just these, each given by its file's key and its name."""
    rows = [(file, name, store.encode(value)) for (file, name), value in initial_values.items()]
    with store.transaction() as connection:
        store.write("DELETE FROM watched_variables")
        connection.executemany("INSERT INTO watched_variables VALUES (?, ?, ?)", rows)


def _tell_of_change(store: Store, file: str, name: str, value: Any, run_id: str | None) -> None:
    """`UNSET` stands for the initial value."""
    statement = (
        "SELECT initial, ifnull(value, initial) FROM watched_variables LEFT JOIN variables USING (file, name)"
        " WHERE file = ? AND name = ?"
    )
    for initial, before in store.query(statement, file, name):
        new, old = store.decode(initial, Any) if value is UNSET else value, store.decode(before, Any)
        if not are_equal(new, old) and is_served(store):
            run_id = run_id or enclosing_run()
            cause = f"changed by the run {run_id}" if run_id else f"changed by {current_user()}"
            event = events.Event(data=new, time=time.time(), cause=cause, chain=events.chain_of(store, run_id))
            events.post(store, events.Notice("change", name, event, file))
