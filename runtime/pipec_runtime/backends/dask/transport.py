"""Wires made of Dask's queues. A wire has one call under way at most, so the scheduler holds one batch for it."""

import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Queue

from pipec_runtime.backends.dask.connection import Connection
from pipec_runtime.channels.remote import wire_names
from pipec_runtime.jobs.job import Job


def open_wires(connection: Connection, job: Job, *, on_worker: bool) -> dict[str, "QueueWire"]:
    """One side of each of a member's wires."""
    wires = {}
    for name in wire_names(job.task):
        calls, replies = (
            Queue(f"{connection.plugin}/{job.number}/{name}/{way}", connection.client) for way in ("calls", "replies")
        )
        wires[name] = QueueWire(calls, replies) if on_worker else QueueWire(replies, calls)
    return wires


class QueueWire:
    """None in a queue says that the wire is closed."""

    def __init__(self, outgoing: Queue, incoming: Queue) -> None:
        self._outgoing = outgoing
        self._incoming = incoming
        self._in_use = threading.Lock()
        self._closed = threading.Lock()

    def send(self, message: Any, /) -> None:
        with self._using():
            self._outgoing.put(pickle.dumps(message))

    def receive(self) -> Any:
        with self._using():
            data = self._incoming.get()
        if data is None:
            self.close()
            raise EOFError
        return pickle.loads(data)

    def close(self) -> None:
        if not self._closed.acquire(blocking=False):
            return
        with suppress(Exception):
            self._outgoing.put(None)
            self._incoming.put(None)
            with self._in_use:
                self._outgoing.close()
                self._incoming.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._in_use:
            if self._closed.locked():
                raise EOFError
            try:
                yield
            except Exception as error:
                # Dask has no one exception for a scheduler, client or queue that has gone.
                raise ConnectionError from error
