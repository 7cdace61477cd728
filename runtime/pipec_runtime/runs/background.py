"""Gives a run a process of its own, which outlives this one. `detached` is what runs there."""

import subprocess
import sys
import threading
import time
from typing import IO, Self

from msgspec import Struct, json

from pipec_runtime.scheduler.messages import Stop
from pipec_runtime.store import Store

# A script that sends a signal usually goes on to look at the run that it woke, so a short one is seen through.
LINGER_SECONDS = 5.0


class Handover(Struct):
    """With `lock`, a file descriptor, the process owns the run from its first moment and its attempt is recorded."""

    home: str
    run_id: str
    lock: int | None = None
    steps: int | None = None
    stops: list[Stop] = []


class WokenRuns:
    """Carries on the runs that this one's signals wake, since a run that waits has no process."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._watchers: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        give_up = time.monotonic() + LINGER_SECONDS
        for watcher in self._watchers:
            watcher.join(max(give_up - time.monotonic(), 0))

    def carry_on(self, run_id: str) -> None:
        self._watchers = [watcher for watcher in self._watchers if watcher.is_alive()]
        self._watchers.append(_launch(Handover(str(self._store.home), run_id)))


def hand_over(store: Store, run_id: str, lock: IO[bytes], steps: int | None, stops: list[Stop]) -> None:
    """The lock belongs to the open file, so it stays held when the caller closes its own descriptor."""
    with store.explaining_faults():
        _launch(Handover(str(store.home), run_id, lock.fileno(), steps, stops))


def _launch(handover: Handover) -> threading.Thread:
    """Gives the thread that reaps the process."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "pipec_runtime.runs.detached", json.encode(handover).decode()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=() if handover.lock is None else (handover.lock,),
        start_new_session=True,
    )
    watcher = threading.Thread(target=process.wait, name="pipec-reaper", daemon=True)
    watcher.start()
    return watcher
