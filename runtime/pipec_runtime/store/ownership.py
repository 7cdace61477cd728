"""One process owns a run, and one serves a store, through a file lock that dies with it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from weakref import WeakSet

from pipec_runtime.store.database import Store

PATIENCE = 0.5
_SERVER_LOCK = "server.lock"
_locks: WeakSet[IO[bytes]] = WeakSet()


def claim(store: Store, run_id: str, patience: float = PATIENCE) -> IO[bytes] | None:
    """Own the run until the file is closed. It waits a moment, since `unowned` holds the lock while it looks."""
    return _claim(store, store.runs_folder / run_id / "lock", patience)


def inherit(descriptor: int) -> IO[bytes]:
    """The lock that the process which started this one had claimed."""
    os.set_inheritable(descriptor, False)
    return _ours(open(descriptor, "ab"))


def unowned(store: Store, run_id: str) -> AbstractContextManager[bool]:
    """Whether the run has no owner. If so, it gets none until the block ends."""
    return _free(store, store.runs_folder / run_id / "lock")


def claim_server(store: Store) -> IO[bytes]:
    """Be the store's server until the file is closed."""
    if (lock := _claim(store, store.home / _SERVER_LOCK, PATIENCE)) is None:
        raise store.unavailable("another `pipec serve` uses it. Give that one all the paths, or set PIPEC_HOME")
    return lock


def is_served(store: Store) -> bool:
    with _free(store, store.home / _SERVER_LOCK) as free:
        return not free


def is_in_place(lock: IO[bytes]) -> bool:
    """A lock on a removed file keeps nobody out."""
    try:
        return os.path.samestat(os.fstat(lock.fileno()), os.stat(lock.name))
    except FileNotFoundError:
        return False


def _claim(store: Store, path: Path, patience: float) -> IO[bytes] | None:
    give_up = time.monotonic() + patience
    while True:
        # Clearing may remove the folder at any point here.
        with store.explaining_faults(), suppress(FileNotFoundError), ExitStack() as held:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context(_ours(path.open("ab")))
            if _take(lock, fcntl.LOCK_EX) and is_in_place(lock):
                held.pop_all()
                return lock
        if time.monotonic() >= give_up:
            return None
        time.sleep(0.005)


@contextmanager
def _free(store: Store, path: Path) -> Iterator[bool]:
    with ExitStack() as held:
        free = True
        with store.explaining_faults(), suppress(FileNotFoundError):
            free = _take(held.enter_context(_ours(path.open("rb"))), fcntl.LOCK_SH)
        yield free


def _take(lock: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _ours(lock: IO[bytes]) -> IO[bytes]:
    _locks.add(lock)
    return lock


def _disown() -> None:
    """A child that a Python step forks shares our locks, and would keep them after we have left or died."""
    for lock in list(_locks):
        lock.close()


os.register_at_fork(after_in_child=_disown)
