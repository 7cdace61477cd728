"""One process owns a run, through a file lock that dies with it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from pipec_runtime.store.database import Store

PATIENCE = 0.5


def claim(store: Store, run_id: str, patience: float = PATIENCE) -> IO[bytes] | None:
    """Own the run until the file is closed. It waits a moment, since `unowned` holds the lock while it looks."""
    path = store.run_folder(run_id) / "lock"
    give_up = time.monotonic() + patience
    while True:
        # Clearing may remove the folder at any point here, and a lock on a removed file would keep nobody out.
        with store.explaining_faults(), suppress(FileNotFoundError), ExitStack() as held:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context(path.open("ab"))
            if _take(lock, fcntl.LOCK_EX) and os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                held.pop_all()
                return lock
        if time.monotonic() >= give_up:
            return None
        time.sleep(0.005)


@contextmanager
def unowned(store: Store, run_id: str) -> Iterator[bool]:
    """Whether the run has no owner. If so, it gets none until the block ends."""
    with ExitStack() as held:
        free = True
        with store.explaining_faults(), suppress(FileNotFoundError):
            free = _take(held.enter_context((store.run_folder(run_id) / "lock").open("rb")), fcntl.LOCK_SH)
        yield free


def _take(lock: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
