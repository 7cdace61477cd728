"""Gives a woken run a process of its own, since a run that waits has none."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import Self

from pipec_runtime.store import Store

# A script that sends a signal usually goes on to look at the run that it woke, so a short one is seen through.
LINGER_SECONDS = 5.0


class Background:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        give_up = time.monotonic() + LINGER_SECONDS
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(give_up - time.monotonic(), 0))

    def carry_on(self, run_id: str) -> None:
        command = [sys.executable, "-P", "-m", "pipec_runtime.woken", str(self._store.home), run_id]
        nowhere = subprocess.DEVNULL
        self._processes = [process for process in self._processes if process.poll() is None]
        self._processes.append(
            subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
        )
