"""The folders of cleared runs that are still on disk, and the files that runs borrow from each other."""

import re

from msgspec import json

from pipec_runtime.store.database import Store

RUN_ID = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(?:_\d+)?"
# The end of a JSON string. Any work folder will do, since a link may give one a second name.
_PATH_IN_A_RUN = re.compile(rf'/runs/({RUN_ID}(?:/(?:[^"\\]|\\.)*+)?)"'.encode())


def leftover_runs(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM leftovers")]


def add_leftover(store: Store, run_id: str) -> None:
    store.write("INSERT OR IGNORE INTO leftovers VALUES (?)", run_id)


def forget_leftover(store: Store, run_id: str) -> None:
    with store.transaction():
        store.write("DELETE FROM leftovers WHERE id = ?", run_id)
        store.write("DELETE FROM run_folders WHERE id = ?1 AND ?1 NOT IN (SELECT id FROM runs)", run_id)


def note_borrowed(store: Store, run: int, values: bytes, run_id: str = "") -> None:
    """Note which files of other runs a run's JSON values name, so that clearing need not read them all."""
    if borrowed := [(run, path) for path in paths_in_runs(values) if path.partition("/")[0] != run_id]:
        with store.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO borrowed_files VALUES (?, ?)", borrowed)


def paths_in_runs(values: bytes) -> set[str]:
    return {json.decode(b'"%s"' % path) for path in _PATH_IN_A_RUN.findall(values)}
