"""The claims of all runs on the counts that the `resources` setting names, in the order in which they were made."""

from collections.abc import Iterable

from msgspec import Struct, json

from pipec_runtime.scheduler.messages import TakeCounts
from pipec_runtime.store.database import Store


class StoredClaim(Struct):
    run: int
    step: str
    counts: dict[str, int]
    is_held: bool


def all_claims(store: Store) -> list[StoredClaim]:
    found = store.query("SELECT run, step, counts, is_held FROM claims ORDER BY number")
    return [StoredClaim(run, step, store.decode(counts, dict), bool(held)) for run, step, counts, held in found]


def add_claim(store: Store, run: int, take: TakeCounts) -> None:
    statement = "INSERT OR REPLACE INTO claims (run, step, counts, is_held, is_call) VALUES (?, ?, ?, ?, ?)"
    store.write(statement, run, take.step, json.encode(take.counts), take.is_in_use, take.is_call)


def grant_claim(store: Store, claim: StoredClaim) -> None:
    store.write("UPDATE claims SET is_held = 1 WHERE run = ? AND step = ?", claim.run, claim.step)


def drop_claims(store: Store, run: int, steps: Iterable[str]) -> None:
    with store.transaction() as connection:
        connection.executemany("DELETE FROM claims WHERE run = ? AND step = ?", [(run, step) for step in steps])


def drop_claims_at_the_end(store: Store, run: int, is_waiting: bool) -> None:
    """A run that waits keeps what its calls hold."""
    store.write("DELETE FROM claims WHERE run = ? AND NOT (? AND is_held AND is_call)", run, is_waiting)
