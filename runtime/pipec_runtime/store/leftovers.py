"""The folders of cleared runs that are still on disk."""

from pipec_runtime.store.database import Store

RUN_ID = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(?:_\d+)?"


def leftover_runs(store: Store) -> list[str]:
    return [run_id for (run_id,) in store.query("SELECT id FROM leftovers")]


def add_leftover(store: Store, run_id: str) -> None:
    store.write("INSERT OR IGNORE INTO leftovers VALUES (?)", run_id)


def forget_leftover(store: Store, run_id: str) -> None:
    with store.transaction():
        store.write("DELETE FROM leftovers WHERE id = ?", run_id)
        store.write("DELETE FROM run_folders WHERE id = ?1 AND ?1 NOT IN (SELECT id FROM runs)", run_id)
