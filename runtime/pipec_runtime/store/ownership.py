"""One process owns a run, through a file lock that dies with it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pipec_runtime.store.database import Store


def claim(store: Store, run_id: str, patience: float = 0.5) -> IO[bytes] | None:
    """Own the run until the file is closed. It waits a moment, since `unowned` holds the lock while it looks."""
    with store.explaining_faults():
        store.run_folder(run_id).mkdir(parents=True, exist_ok=True)
        lock = (store.run_folder(run_id) / "lock").open("ab")
    give_up = time.monotonic() + patience
    while not _take(lock, fcntl.LOCK_EX):
        if time.monotonic() >= give_up:
            lock.close()
            return None
        time.sleep(0.005)
    return lock


@contextmanager
def unowned(store: Store, run_id: str) -> Iterator[bool]:
    """Whether the run has no owner. If so, it gets none until the block ends."""
    try:
        lock = (store.run_folder(run_id) / "lock").open("rb")
    except FileNotFoundError:
        yield True
        return
    with lock:
        yield _take(lock, fcntl.LOCK_SH)


def _take(lock: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
