"""The folders of cleared runs that are still on disk, and the files in runs' folders that others name."""

import re

from msgspec import json

from pipec_runtime.store.database import Store

RUN_ID = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(?:_\d+)?"
# The end of a JSON string. Any store's path will do, since a link may give this one a second name.
_PATH_IN_A_RUN = re.compile(rf'/runs/({RUN_ID}(?:/(?:[^"\\]|\\.)*+)?)"'.encode())


def leftover_runs(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM leftovers")]


def add_leftover(store: Store, run_id: str) -> None:
    store.write("INSERT OR IGNORE INTO leftovers VALUES (?)", run_id)


def forget_leftover(store: Store, run_id: str) -> None:
    with store.transaction():
        store.write("DELETE FROM leftovers WHERE id = ?", run_id)
        store.write("DELETE FROM run_folders WHERE id = ?1 AND ?1 NOT IN (SELECT id FROM runs)", run_id)


def note_borrowed(store: Store, run: int, values: bytes) -> None:
    """Note which files of other runs a run's JSON values name, so that clearing need not read them all."""
    with store.transaction() as connection:
        connection.executemany("INSERT INTO borrowed_files VALUES (?, ?)", [(run, path) for path in _named(values)])


def paths_in_use(store: Store) -> set[str]:
    """Those that a run started from or a persistent variable holds, relative to the folder of all runs."""
    paths = {path for (path,) in store.query("SELECT path FROM borrowed_files")}
    return paths.union(*(_named(value) for (value,) in store.query("SELECT value FROM variables")))


def _named(values: bytes) -> set[str]:
    return {json.decode(b'"%s"' % path) for path in _PATH_IN_A_RUN.findall(values)}
