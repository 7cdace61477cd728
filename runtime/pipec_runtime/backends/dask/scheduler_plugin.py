"""A run's desk: a plugin of the Dask scheduler, where the run and its workers leave notes for each other.

Dask runs a task again when its worker dies. So a job must be claimed here before it acts, and only the first claim
holds. Every method runs on the scheduler's event loop, which makes each decision atomic.
"""

import asyncio
import inspect
from contextlib import suppress
from typing import Any

from distributed import Scheduler, SchedulerPlugin, Status

# The kinds of note for the run. A note is a kind, a job's number and data.
ROSTER, PRINTED, ENDED, WITHDRAWN = "roster", "printed", "ended", "withdrawn"

# For each worker: its number of threads, the resources that it offers, and whether it starts tasks now.
Roster = dict[str, tuple[int, list[str], bool]]

_LEAVING_SECONDS = 5.0


class Desk(SchedulerPlugin):
    """`name` also names the run's client, and starts the names of its queues. `sources` are its files of code."""

    def __init__(self, name: str, sources: dict[str, bytes]) -> None:
        self.name = name
        self._sources = sources
        self._claims: dict[int, str | None] = {}
        self._notes: asyncio.Queue[tuple[str, int, Any]]
        # For each worker that has a site for this run: the jobs to cancel, and then None.
        self._orders: dict[str, asyncio.Queue[int | None]] = {}
        self._is_closed = False

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._notes = asyncio.Queue()
        self._vacated = asyncio.Event()
        scheduler.handlers[self.name] = self._answer

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.tell(ROSTER, 0, self.roster())

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        # It may be back at the same address before the run hears of this, so every change is a note.
        self.tell(ROSTER, 0, self.roster())
        self.leave(worker)

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client.startswith(f"Client-{self.name}-"):
            self._close()

    def log_event(self, topic: str, msg: Any) -> None:
        if isinstance(msg, dict) and msg.get("action") == "worker-status-change":
            self.tell(ROSTER, 0, self.roster())

    def roster(self) -> Roster:
        return {
            address: (
                worker.nthreads,
                [name for name, amount in worker.resources.items() if amount > 0],
                worker.status == Status.running,
            )
            for address, worker in self._scheduler.workers.items()
        }

    def sources(self) -> dict[str, bytes]:
        return self._sources

    def join(self, worker: str) -> None:
        self._orders[worker] = asyncio.Queue()
        if self._is_closed:
            self._orders[worker].put_nowait(None)

    def leave(self, worker: str) -> None:
        if orders := self._orders.pop(worker, None):
            orders.put_nowait(None)
        self._clear_if_vacated()

    def claim(self, number: int, worker: str) -> bool:
        is_first = number not in self._claims and not self._is_closed
        self._claims.setdefault(number, worker)
        return is_first

    def cancel(self, number: int) -> None:
        worker = self._claims.setdefault(number, None)
        if worker is None:
            self.tell(WITHDRAWN, number, None)
        elif orders := self._orders.get(worker):
            orders.put_nowait(number)

    def tell(self, kind: str, number: int, data: Any) -> None:
        self._notes.put_nowait((kind, number, data))

    async def notes(self, seconds: float) -> list[tuple[str, int, Any]]:
        """Wait that long for a note, and give all that there are."""
        notes = []
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                notes.append(await self._notes.get())
        return notes + [self._notes.get_nowait() for _ in range(self._notes.qsize())]

    async def order(self, worker: str) -> int | None:
        return await self._orders[worker].get() if worker in self._orders else None

    async def finish(self) -> None:
        """Have every site end its work, and wait for that."""
        self._close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._vacated.wait(), _LEAVING_SECONDS)

    async def _answer(self, method: str, arguments: list[Any]) -> Any:
        reply = getattr(self, method)(*arguments)
        # Dask takes a bare dict for a status of its own.
        return [await reply if inspect.isawaitable(reply) else reply]

    def _close(self) -> None:
        self._is_closed = True
        for orders in self._orders.values():
            orders.put_nowait(None)
        for queue in self._queues().values():
            queue.put_nowait({"type": "msgpack", "value": None})
        self._clear_if_vacated()

    def _clear_if_vacated(self) -> None:
        if not self._is_closed or self._orders or self._vacated.is_set():
            return
        self._vacated.set()
        # A process that died has not released its queues.
        extension = self._scheduler.extensions["queues"]
        for name in self._queues():
            del extension.queues[name], extension.client_refcount[name]
        del self._scheduler.handlers[self.name]
        self._scheduler.remove_plugin(self.name)

    def _queues(self) -> dict[str, Any]:
        queues = self._scheduler.extensions["queues"].queues
        return {name: queue for name, queue in queues.items() if name.startswith(self.name)}
